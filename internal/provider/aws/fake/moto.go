package fake

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"regexp"
	"testing"
)

// StartMoto runs moto, someone else's imitation of AWS, until the test ends, and returns its URL.
// The program is the path of moto_server.
func StartMoto(t *testing.T, program string) string {
	t.Helper()
	server := exec.Command(program, "-H", "127.0.0.1", "-p", "0")
	server.Env = append(os.Environ(), "MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	log, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if endpoint := address.FindString(lines.Text()); endpoint != "" {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return endpoint
		}
	}
	t.Fatal("moto_server ended before it listened")
	return ""
}
