package openstack

import "testing"

func TestTheConsoleAndTheCheck(t *testing.T) {
	_, m := newMachine(t, everything+"  image: missing")
	m.WantCheck("", "no active image missing")
	_, m = newMachine(t, " {flavor: m1.large, image: ubuntu, ports: [{network: {name: missing}}]}")
	m.WantCheck("image", "no network missing")
	_, m = newMachine(t, everything+"  image: ubuntu")
	m.WantCheck("image network", "")
	m.Create()
	m.WantConsole("Booting worker-1")
}
