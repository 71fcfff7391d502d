package gcp

import (
	"strings"
	"testing"
)

func TestTheConsoleAndTheCheck(t *testing.T) {
	_, m := start(t, strings.Replace(plain, "image: node", "image: missing", 1))
	m.WantCheck("", "reading the image")
	_, m = start(t, strings.Replace(plain, "image: node", "image: projects/proj/global/images/family/nodes", 1)+"\n  networkInterfaces: [{subnetwork: missing}]")
	m.WantCheck("image", "reading the network")
	_, m = start(t, full)
	m.WantCheck("image network", "")
	m.Create()
	m.WantConsole("Booting worker-1")
}
