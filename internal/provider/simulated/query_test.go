package simulated

import (
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
)

func TestTheConsoleAndTheCheck(t *testing.T) {
	providertest.NewMachine(t, New(), backend(t, Settings{}), "simulated: {image: missing}").WantCheck("", `no image "missing"`)
	m := providertest.NewMachine(t, New(), backend(t, Settings{}), "simulated: {}")
	m.WantCheck("image", "")
	m.Create()
	m.WantConsole("Booting worker-1")
}
