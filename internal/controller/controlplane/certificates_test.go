package controlplane

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const day = 24 * time.Hour

func TestWhenCertificatesMakeAMachineOutdated(t *testing.T) {
	now := time.Now()
	for _, test := range []struct {
		name         string
		issued       time.Time
		left         time.Duration
		due, overdue bool
	}{
		{"an adopted machine", time.Time{}, 31 * day, false, false},
		{"in its last month", time.Time{}, 29 * day, true, false},
		{"in its last week", now.Add(-358 * day), 7 * day, true, true},
		{"a new machine with a short validity", now, 21 * day, false, false},
		{"after two thirds of that", now.Add(-15 * day), 6 * day, true, false},
	} {
		m := &machine{expires: now.Add(test.left)}
		if m.meetExpiry(test.issued, now); m.current() == test.due || m.overdue != test.overdue {
			t.Errorf("%s: %+v", test.name, m)
		}
	}
}

func TestACertificateIsReadFromItsServerAndRemembered(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	roots, expires, known := x509.NewCertPool(), server.Certificate().NotAfter, certificates{}
	look := func(before time.Duration) (bool, string) {
		m := &machine{name: "one", nodeReady: true, endpoint: server.Listener.Addr().String()}
		o := &observation{state: &state{machines: []*machine{m}}, objects: map[*machine]*v1beta1.Machine{m: {}}, apiServerTLS: &tls.Config{RootCAs: roots}}
		known.observe(t.Context(), o, expires.Add(-before))
		if due, why := o.expiry(); why != nil {
			return due && !m.current(), why.Reason
		}
		return false, ""
	}
	if due, reason := look(50 * day); due || reason != "" {
		t.Errorf("a stranger's certificate counts: %t, %s", due, reason)
	}
	roots.AddCert(server.Certificate())
	if due, reason := look(40 * day); due || reason != v1beta1.ReasonCertificatesValid {
		t.Errorf("40 days before: %t, %s", due, reason)
	}
	if series := testutil.CollectAndCount(certificateExpiry, "remuda_control_plane_certificate_expiry_timestamp_seconds"); series != 1 {
		t.Errorf("the alert's metric has %d series", series)
	}
	server.Close()
	if due, reason := look(20 * day); !due || reason != v1beta1.ReasonRenewalDue {
		t.Errorf("20 days before, with the server down: %t, %s", due, reason)
	}
}
