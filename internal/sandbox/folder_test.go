package sandbox

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func claim(t *testing.T, dir string) (*Sandbox, error) {
	s := &Sandbox{options: Options{Dir: dir}, end: func() {}}
	t.Cleanup(s.Stop)
	return s, s.claimDir()
}

func TestAFolderWithSomeoneElsesFilesIsRejected(t *testing.T) {
	for name, refused := range map[string]bool{"kubeconfig": true, "store": true, "notes.txt": false} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("theirs"), 0o600))
		if _, err := claim(t, dir); (err != nil) != refused {
			t.Errorf("with %s, got %v", name, err)
		}
	}
}

func TestAFolderServesOneSandboxAtATime(t *testing.T) {
	dir := t.TempDir()
	first, err := claim(t, dir)
	must(t, errors.Join(err, os.WriteFile(first.Kubeconfig(), nil, 0o600), first.markReady(t.Context())))
	if _, err := claim(t, dir); err == nil || !strings.Contains(err.Error(), "another sandbox is running") {
		t.Errorf("a second one got %v", err)
	}
	_, err = os.Stat(first.Path("ready"))
	must(t, err)
	first.Stop()
	_, err = claim(t, dir)
	must(t, err)
}

func TestPortsLastOverARestartUnlessTheyAreTaken(t *testing.T) {
	dir, names := t.TempDir(), []string{"kept", "taken"}
	before, err := choosePorts(dir, names)
	must(t, err)
	listener, err := net.Listen("tcp", loopback(before["taken"]))
	must(t, err)
	defer func() { _ = listener.Close() }()
	after, err := choosePorts(dir, names)
	must(t, err)
	stored, err := readPorts(dir)
	if must(t, err); after["kept"] != before["kept"] || after["taken"] == before["taken"] || after["taken"] == after["kept"] || !maps.Equal(stored, after) {
		t.Errorf("%v became %v, and the file has %v", before, after, stored)
	}
}

func TestTheAuthorityLastsOverARestart(t *testing.T) {
	files := keyPair(filepath.Join(t.TempDir(), "ca"))
	first, err := loadOrCreateAuthority(files)
	must(t, err)
	second, err := loadOrCreateAuthority(files)
	must(t, err)
	issued, err := second.issue("server", pkix.Name{CommonName: "server"}, "server.svc")
	must(t, err)
	pair, err := tls.LoadX509KeyPair(issued.cert(), issued.key())
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(first.pem)
	for host, valid := range map[string]bool{"127.0.0.1": true, "localhost": true, "server.svc": true, "example.com": false} {
		if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host}); (err == nil) != valid {
			t.Errorf("for %s, got %v", host, err)
		}
	}
}

func TestWritesAreReadFromAnAuditLogThatIsStillGrowing(t *testing.T) {
	s := &Sandbox{options: Options{Dir: t.TempDir()}}
	event := func(year int, name, query string) string {
		return fmt.Sprintf(`{"verb": "update", "requestURI": "/x?%s", "requestReceivedTimestamp": "%d-01-01T00:00:00.000000Z", `+
			`"objectRef": {"resource": "machines", "subresource": "status", "namespace": "a", "name": %q}}`+"\n", query, year, name)
	}
	must(t, os.Mkdir(s.Path("logs"), 0o700))
	must(t, os.WriteFile(s.AuditLogPath(), []byte(event(2000, "early", "")+event(2002, "real", "")+event(2002, "dry", "dryRun=All")+event(2002, "cut", "")[:60]), 0o600))
	got, err := s.WritesSince(time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC))
	if must(t, err); !slices.Equal(got, []Write{{Verb: "update", Resource: "machines/status", Namespace: "a", Name: "real"}}) {
		t.Errorf("got %+v", got)
	}
}

func TestAHintCanBePastedIntoAShell(t *testing.T) {
	for _, dir := range []string{"/tmp/plain", "/tmp/it's a $HOME; \"really\""} {
		if got, err := exec.Command("sh", "-c", "printf %s "+shellWord(dir)).Output(); err != nil || string(got) != dir {
			t.Errorf("%q came out as %q, %v", dir, got, err)
		}
	}
}
