package cloud

import (
	"context"
	"crypto/tls"
	"net/http"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Account is a CloudAccount with its credential resolved.
type Account struct {
	Name                      string
	Endpoint, Region, Project string
	// ServiceEndpoints maps names of further services to their URLs.
	ServiceEndpoints map[string]string

	// Secret is the data of the account's Secret.
	Secret map[string][]byte
	// WorkloadIdentity is set if the account selects it, and IdentityToken then mints tokens for it.
	WorkloadIdentity *v1beta1.WorkloadIdentity
	IdentityToken    func(ctx context.Context, audience string) (string, error)

	// HTTP is the client for every call to the cloud. It trusts the account's CA, keeps to its rate
	// limit, obeys Retry-After and counts calls. Turn the SDK's own retries off: they block a worker,
	// and can repeat a create.
	HTTP *http.Client
	// TLS and Meter are the parts of HTTP, for an SDK that has to build its own transport.
	TLS   *tls.Config
	Meter func(http.RoundTripper) http.RoundTripper
	// HTTPWith returns a client like HTTP with other TLS settings, for a credential that is a certificate.
	HTTPWith func(*tls.Config) *http.Client

	// Hosts are the Host objects that name the account.
	Hosts Hosts
}

// Credential returns the SecretText of a key of the Secret, or "".
func (a Account) Credential(key string) string { return SecretText(a.Secret[key]) }

// SecretText returns a value of a Secret without the byte-order mark and the line break that files and editors add.
func SecretText(value []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), value) // what cannot be decoded is replaced
	return strings.TrimRight(string(text), "\r\n")
}

// Require returns an Unauthorized error that names the keys which the Secret lacks, if any.
func (a Account) Require(keys ...string) error {
	var missing []string
	for _, key := range keys {
		if a.Credential(key) == "" {
			missing = append(missing, key)
		}
	}
	if len(missing) > 0 {
		return Errorf(Unauthorized, "the account's Secret has no %s", strings.Join(missing, " and no "))
	}
	return nil
}
