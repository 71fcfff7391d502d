package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

const steering = "a\x1b]0;title\a\r\b\u009b2J\x9b\u202e\x7fb"

func wantNoSteering(t *testing.T, output string) {
	t.Helper()
	for _, control := range []string{"\x1b", "\a", "\r", "\b", "\x9b", "\u202e", "\x7f"} {
		if strings.Contains(output, control) {
			t.Errorf("%q is in the output %q", control, output)
		}
	}
}

func TestNothingButItsOwnColoursSteersTheTerminal(t *testing.T) {
	streams, _, out, errOut := genericiooptions.NewTestIOStreams()
	p := &printer{IOStreams: streams, terminal: true, coloured: true}
	p.say("%s", p.toned(bad, steering))
	p.note("%s", steering)
	p.table([][]string{{steering, "one\trow\nonly"}})
	p.redraw(clearLine, "%s", steering)

	text := out.String()
	for _, own := range []string{"\x1b[31m", "\x1b[0m", clearLine, "one row only"} {
		if !strings.Contains(text, own) {
			t.Errorf("%q is not in the output %q", own, text)
		}
		text = strings.Replace(text, own, "", 1)
	}
	wantNoSteering(t, text+errOut.String())
}

func TestJSONSteersNoTerminalAndKeepsItsMeaning(t *testing.T) {
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	want := strings.ToValidUTF8(steering, "")
	if err := (&printer{IOStreams: streams, format: "json"}).result(want, nil); err != nil {
		t.Fatal(err)
	}
	var got string
	if err := json.Unmarshal(out.Bytes(), &got); err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
	wantNoSteering(t, out.String())
}

func TestAnErrorSteersNoTerminal(t *testing.T) {
	streams, _, _, errOut := genericiooptions.NewTestIOStreams()
	if code := Main(t.Context(), []string{"kubectl-remuda", "convert", "-f", t.TempDir() + "/" + steering}, streams); code != 1 {
		t.Errorf("the exit code is %d", code)
	}
	wantNoSteering(t, errOut.String())
}
