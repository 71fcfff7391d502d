package alibaba

import (
	"strings"
	"testing"
)

func TestTheConsoleAndTheCheck(t *testing.T) {
	_, m := start(t, strings.Replace(plain, "name: nodes", "name: missing", 1))
	m.WantCheck("", "securityGroups")
	_, m = start(t, plain)
	m.WantCheck("network", "")
	m.Create()
	m.WantConsole("Booting i-")
}
