package validation

import (
	"crypto/x509"
	"net/url"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var specPath = field.NewPath("spec")

// objectName checks an optional reference to another object.
func (c *checker) objectName(path *field.Path, name string) {
	if name != "" {
		c.messages(path, name, apivalidation.NameIsDNSSubdomain(name, false))
	}
}

// messages reports what one of the library's string checks found.
func (c *checker) messages(path *field.Path, value string, messages []string) {
	for _, message := range messages {
		c.add(field.Invalid(path, value, message))
	}
}

func (c *checker) labelSelector(path *field.Path, selector *metav1.LabelSelector) {
	c.add(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)...)
}

func (c *checker) positiveDuration(path *field.Path, duration *v1beta1.Duration) {
	if duration != nil {
		c.check(duration.Duration > 0, path, duration.String(), "must be greater than zero")
	}
}

func (c *checker) unchanged(path *field.Path, value, old any) {
	c.add(apivalidation.ValidateImmutableField(value, old, path)...)
}

// distinct reports a name that seen already contains, and adds it.
func (c *checker) distinct(path *field.Path, name string, seen map[string]bool) {
	if seen[name] {
		c.add(field.Duplicate(path, name))
	}
	seen[name] = true
}

// endpoint checks an optional URL. The value is left out of the error, since it may contain a password.
func (c *checker) endpoint(path *field.Path, value string, schemes ...string) {
	if value == "" {
		return
	}
	parsed, err := url.Parse(value)
	if err != nil || parsed.Host == "" || !slices.Contains(schemes, parsed.Scheme) {
		c.add(field.Invalid(path, field.OmitValueType{}, "must be a URL that starts with "+strings.Join(schemes, ":// or ")+"://"))
		return
	}
	c.forbid(parsed.User != nil, path, "may not contain a user name or password")
}

// certificates checks an optional PEM bundle.
func (c *checker) certificates(path *field.Path, bundle string) {
	c.forbid(strings.Contains(bundle, "PRIVATE KEY-----"), path, "may not contain a private key")
	c.check(bundle == "" || x509.NewCertPool().AppendCertsFromPEM([]byte(bundle)), path, field.OmitValueType{}, "must contain PEM certificates")
}
