package aws

import "testing"

func TestTheConsoleAndTheCheck(t *testing.T) {
	_, missing := start(t, "aws: {instanceType: g5g.xlarge, ami: {id: ami-0123}}")
	missing.WantCheck("", "ami")
	f, m := start(t, full)
	f.Denied = map[string]bool{"RunInstances": true}
	m.WantCheck("image network", "UnauthorizedOperation")
	f.Denied = nil
	m.WantCheck("image network permissions", "")
	m.Create()
	m.WantConsole("Booting i-")
}
