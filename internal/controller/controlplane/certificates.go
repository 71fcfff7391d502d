package controlplane

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// renewBefore is how long before its certificates expire a Machine is outdated. In the last quarter of that
	// time it no longer waits for a maintenance window.
	renewBefore = 30 * 24 * time.Hour
	// An administrator may renew the certificates in place, so a reading lasts only so long.
	readingLasts = time.Minute
	dialTimeout  = 2 * time.Second
)

var certificateExpiry = promauto.With(legacyregistry.Registerer()).NewGaugeVec(prometheus.GaugeOpts{
	Name: "remuda_control_plane_certificate_expiry_timestamp_seconds", Help: "When the certificate of a control-plane Machine's API server expires.",
}, []string{"machine"})

// reading is the last that is known of an API server's certificate. kubeadm issues a machine's others with it.
type reading struct{ at, expires time.Time }

// certificates are the readings, by Machine.
type certificates map[types.UID]reading

// observe makes the Machines outdated whose certificates are due.
func (c certificates) observe(ctx context.Context, o *observation, now time.Time) {
	known := certificates{}
	for _, m := range o.machines {
		object := o.objects[m]
		last := c[object.UID]
		if m.endpoint != "" && m.nodeReady && o.apiServerTLS != nil && now.Sub(last.at) >= readingLasts {
			expires, err := expiryAt(ctx, m.endpoint, o.apiServerTLS)
			if last.at = now; err == nil {
				last.expires = expires
			} else {
				klog.FromContext(ctx).V(2).Info("The API server's certificate cannot be read", "machine", klog.KObj(object), "error", err)
			}
		}
		known[object.UID], m.expires = last, last.expires
		if !m.expires.IsZero() && !m.deleting {
			var issued time.Time
			if created := object.Status.CreateRequestedAt; created != nil {
				issued = created.Time
			}
			m.meetExpiry(issued, now)
		}
	}
	clear(c)
	certificateExpiry.Reset()
	for _, m := range o.machines {
		uid := o.objects[m].UID
		if c[uid] = known[uid]; !m.expires.IsZero() {
			certificateExpiry.WithLabelValues(m.name).Set(float64(m.expires.Unix()))
		}
	}
}

// meetExpiry lets a machine use two thirds of a short validity, or each replacement would be due at once.
func (m *machine) meetExpiry(issued, now time.Time) {
	margin, left := min(renewBefore, m.expires.Sub(issued)/3), m.expires.Sub(now)
	if m.renewalDue = left <= margin; m.renewalDue {
		m.outdated = cmp.Or(m.outdated, "its certificates, which expire on "+m.expires.UTC().Format(time.DateOnly))
		m.overdue = m.overdue || left <= margin/4
	}
}

func expiryAt(ctx context.Context, endpoint string, config *tls.Config) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	connection, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", endpoint)
	if err != nil {
		return time.Time{}, err
	}
	defer func() { _ = connection.Close() }()
	return connection.(*tls.Conn).ConnectionState().PeerCertificates[0].NotAfter, nil
}

// expiry describes the certificates that expire first, or returns nil if none are known.
func (s *state) expiry() (due bool, _ *framework.Blocker) {
	var soonest *machine
	for _, m := range filter(s.machines, func(m *machine) bool { return !m.expires.IsZero() && !m.deleting }) {
		if soonest == nil || (m.renewalDue && !soonest.renewalDue) || (m.renewalDue == soonest.renewalDue && m.expires.Before(soonest.expires)) {
			soonest = m
		}
	}
	if soonest == nil {
		return false, nil
	}
	when := fmt.Sprintf("The certificates of %s expire at %s", soonest.name, soonest.expires.UTC().Format(time.RFC3339))
	if !soonest.renewalDue {
		return false, framework.Blockerf(v1beta1.ReasonCertificatesValid, "%s", when)
	}
	return true, framework.Blockerf(v1beta1.ReasonRenewalDue, "%s. An Active set with RollingUpdate replaces the Machine; otherwise run kubectl remuda replace", when)
}
