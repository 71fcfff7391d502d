package cli

import (
	"context"
	"io"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestAnInterruptEndsACommandThatWaitsForInput(t *testing.T) {
	in, _ := io.Pipe()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	var said strings.Builder
	if code := Main(ctx, []string{"kubectl-remuda", "convert", "-f", "-"}, genericiooptions.IOStreams{In: in, Out: io.Discard, ErrOut: &said}); code != 1 || !strings.Contains(said.String(), "interrupted") {
		t.Errorf("it ended with %d: %s", code, &said)
	}
}
