package account

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/redact"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Settings are a CloudAccount with its Secret read.
type Settings struct {
	Name         string
	Installation string
	Spec         v1beta1.CloudAccountSpec
	Secret       map[string][]byte
	// ProxyLogin is nil if the proxy needs none.
	ProxyLogin *url.Userinfo
	// Unusable, if set, says why no connection can be made, such as a missing Secret.
	Unusable error
	// Recognize, if set, judges whether a List call came from the cloud that has the account's instances.
	Recognize func(Listing) error
	// Confirmation is what an administrator has vouched for. A new value has the cloud judged again at once.
	Confirmation string
}

// sameSession reports whether a login made with one Settings is good for the other.
func (s Settings) sameSession(other Settings) bool {
	session := func(s Settings) Settings {
		s.Spec.AllowedNamespaces, s.Spec.CordonedZones, s.Spec.RemoveOrphans = nil, nil, nil
		s.Spec.Limits, s.Spec.Paused, s.Recognize = v1beta1.AccountLimits{}, false, nil
		return s
	}
	return reflect.DeepEqual(session(s), session(other))
}

// traits lays the account's limits over the provider's, and cautious defaults under both.
func (s Settings) traits(traits cloud.Traits) cloud.Traits {
	limits := s.Spec.Limits
	if limits.ListInterval != nil {
		traits.ListInterval = limits.ListInterval.Duration
	}
	if requests := int(limits.RequestsPerMinute); requests > traits.RequestsPerMinute && traits.RequestsPerMinute > 0 {
		// The cloud has raised this account's limits.
		traits.CreatesPerMinute = traits.CreatesPerMinute * requests / traits.RequestsPerMinute
	}
	traits.CreateBurst = max(traits.CreateBurst, 1)
	traits.RequestsPerMinute = cmp.Or(int(limits.RequestsPerMinute), traits.RequestsPerMinute, 120)
	traits.Burst = cmp.Or(int(limits.Burst), traits.Burst, 20)
	traits.MaxCreatesInFlight = cmp.Or(int(limits.MaxCreatesInFlight), traits.MaxCreatesInFlight, 20)
	traits.ListInterval = cmp.Or(traits.ListInterval, time.Minute)
	traits.BusyListInterval = min(cmp.Or(traits.BusyListInterval, 10*time.Second), traits.ListInterval)
	return traits
}

func (s Settings) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.Spec.CABundle != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(s.Spec.CABundle)) {
			return nil, cloud.Errorf(cloud.InvalidConfig, "spec.caBundle contains no PEM certificate")
		}
	}
	return config, nil
}

const (
	maxErrorLength = 1024
	// Shorter values of a Secret are words such as "admin", whose removal would garble messages.
	minSecretLength = 6
)

var bootstrapToken = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)

// withoutSecrets removes bootstrap tokens and the values of the account's Secret.
func (s Settings) withoutSecrets(text string) string {
	text = bootstrapToken.ReplaceAllString(text, redact.Mark)
	password, _ := s.ProxyLogin.Password()
	for _, value := range append(slices.Collect(maps.Values(s.Secret)), []byte(password)) {
		if secret := strings.TrimSpace(string(value)); len(secret) >= minSecretLength {
			text = strings.ReplaceAll(text, secret, redact.Mark)
		}
	}
	return text
}

// scrub makes an error fit for a condition, in case that a cloud or an SDK has echoed a secret.
func (s Settings) scrub(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, errPaused) {
		return &cloud.Error{Kind: cloud.Throttled, RetryAfter: cloud.RetryAfterOf(err), Err: errPaused}
	}
	text := s.withoutSecrets(err.Error())
	if len(text) > maxErrorLength {
		text = strings.ToValidUTF8(text[:maxErrorLength], "") + "…"
	}
	return &cloud.Error{Kind: cloud.KindOf(err), RetryAfter: cloud.RetryAfterOf(err), Err: errors.New(text)}
}
