package registry

import (
	"strings"
	"testing"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/testenv"
)

func TestBootOutputLosesSecretsAndKeepsTheCause(t *testing.T) {
	for output, want := range map[string]string{
		"curl: (6) Could not resolve host: mirror.example\n": "curl: (6) Could not resolve host: mirror.example",
		"bad token abcdef.0123456789abcdef given":            "bad token [redacted] given",
		"via http://me:p@ss@proxy.example:3128/x":            "via http://[redacted]proxy.example:3128/x",
		"Authorization: Bearer eyJhbGc":                      "Authorization: Bearer [redacted]",
		"+ register --activationkey k1 PASSWORD=k2":          "+ register --activationkey [redacted] PASSWORD=[redacted]",
		"a\n-----BEGIN EC PRIVATE KEY-----\nMHc":             "a\n[redacted]",
		"MHc\n-----END EC PRIVATE KEY-----\nb":               "[redacted]\nb",
		"\x1b[2Jcleared\r":                                   "cleared",
		strings.Repeat("é", maxBootOutput) + "x":             strings.Repeat("é", maxBootOutput/2-1) + "x",
	} {
		if got := printable([]byte(output)); got != want {
			t.Errorf("printable(%.80q) = %.80q, want %.80q", output, got, want)
		}
	}
}

func TestBootReportsAreLimitedAndRepeatsChangeNothing(t *testing.T) {
	reports, m := newBootReports(), &v1beta1.Machine{Spec: v1beta1.MachineSpec{Key: "key"}}
	ctx := request.WithUser(t.Context(), &user.DefaultInfo{Groups: []string{v1beta1.BootstrapGroupOf("key")}})
	report := &v1beta1.BootReportRequest{Step: "join", Failed: true, Output: []byte("no")}
	var first *v1beta1.BootStatus
	for i := range bootReportBurst {
		if err := reports.record(ctx, m, report); err != nil {
			t.Fatal(err)
		}
		if i == 0 {
			first = m.Status.Boot
		}
	}
	if first == nil || m.Status.Boot != first {
		t.Errorf("the status went from %+v to %+v", first, m.Status.Boot)
	}
	if err := reports.record(ctx, m, report); !apierrors.IsTooManyRequests(err) {
		t.Errorf("a report past the burst returned %v", err)
	}
}

func FuzzBootReport(f *testing.F) {
	f.Add("join", []byte("bad token abcdef.0123456789abcdef\x1b[2J"))
	f.Fuzz(func(t *testing.T, step string, output []byte) {
		defer testenv.Watchdog()()
		m := &v1beta1.Machine{Spec: v1beta1.MachineSpec{Key: "key"}}
		ctx := request.WithUser(t.Context(), &user.DefaultInfo{Groups: []string{v1beta1.BootstrapGroupOf("key")}})
		if newBootReports().record(ctx, m, &v1beta1.BootReportRequest{Step: step, Failed: true, Output: output}) != nil {
			return
		}
		if shown := m.Status.Boot.Step + m.Status.Boot.Output; len(m.Status.Boot.Output) > maxBootOutput || !utf8.ValidString(shown) || strings.ContainsAny(shown, "\x1b\x00") {
			t.Errorf("the status has %q", shown)
		}
	})
}
