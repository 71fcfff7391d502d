package validation

import (
	"reflect"
	"slices"
	"strings"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/price"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// ValidateCloudAccount checks a CloudAccount. What one provider needs of it shows in its Ready condition.
func ValidateCloudAccount(account *v1beta1.CloudAccount) field.ErrorList {
	var c checker
	spec := &account.Spec
	if v1beta1.IsOutOfTree(spec.Provider) {
		c.objectName(specPath.Child("provider"), spec.Provider)
	} else if names := builtInProviders(); !slices.Contains(names, spec.Provider) {
		c.add(field.NotSupported(specPath.Child("provider"), spec.Provider, names))
	}
	endpoint := c.accountProtocol(spec)
	endpoint(specPath.Child("endpoint"), spec.Endpoint)
	c.endpoint(specPath.Child("proxyURL"), spec.ProxyURL, "http", "https", "socks5")
	c.certificates(specPath.Child("caBundle"), spec.CABundle)
	services := map[string]bool{}
	for i, service := range spec.ServiceEndpoints {
		path := specPath.Child("serviceEndpoints").Index(i)
		c.required(path.Child("name"), service.Name)
		c.distinct(path.Child("name"), service.Name, services)
		c.required(path.Child("url"), service.URL)
		endpoint(path.Child("url"), service.URL)
	}

	c.atMostOne(specPath, "secretRef and workloadIdentity", spec.SecretRef != nil, spec.WorkloadIdentity != nil)
	c.secretRef(specPath.Child("secretRef"), spec.SecretRef)
	c.secretRef(specPath.Child("proxySecretRef"), spec.ProxySecretRef)
	c.forbid(spec.ProxySecretRef != nil && spec.ProxyURL == "", specPath.Child("proxySecretRef"), "needs proxyURL")
	c.forbid(spec.WorkloadIdentity != nil && !v1beta1.CapabilitiesOf(spec.Provider).WorkloadIdentity,
		specPath.Child("workloadIdentity"), "works only with "+providersWith(func(c v1beta1.ProviderCapabilities) bool { return c.WorkloadIdentity }))
	c.labelSelector(specPath.Child("allowedNamespaces"), spec.AllowedNamespaces)

	rates := specPath.Child("rates")
	c.price(rates.Child("cpu"), spec.Rates.CPU)
	c.price(rates.Child("memory"), spec.Rates.Memory)
	c.price(rates.Child("gpu"), spec.Rates.GPU)
	share := spec.Rates.SpotShare
	c.check(share == "" || (price.Valid(share) && price.Parse(share) <= 1), rates.Child("spotShare"), share, `must be a number from 0 to 1, such as "0.3"`)
	limits := specPath.Child("limits")
	c.add(apivalidation.ValidateNonnegativeField(int64(spec.Limits.RequestsPerMinute), limits.Child("requestsPerMinute"))...)
	c.add(apivalidation.ValidateNonnegativeField(int64(spec.Limits.Burst), limits.Child("burst"))...)
	c.add(apivalidation.ValidateNonnegativeField(int64(spec.Limits.MaxCreatesInFlight), limits.Child("maxCreatesInFlight"))...)
	if interval := spec.Limits.ListInterval; interval != nil {
		c.check(interval.Duration >= 100*time.Millisecond, limits.Child("listInterval"), interval.String(), "must be at least 100ms")
	}
	c.stringSet(specPath.Child("cordonedZones"), spec.CordonedZones)
	c.stringSet(specPath.Child("removeOrphans"), spec.RemoveOrphans)
	return c.errs
}

// ValidateCloudAccountUpdate checks that an account still means the same place. Elsewhere, all its
// instances would seem to have vanished.
func ValidateCloudAccountUpdate(account, old *v1beta1.CloudAccount) field.ErrorList {
	var c checker
	c.unchanged(specPath.Child("provider"), account.Spec.Provider, old.Spec.Provider)
	c.unchanged(specPath.Child("region"), account.Spec.Region, old.Spec.Region)
	c.unchanged(specPath.Child("project"), account.Spec.Project, old.Spec.Project)
	return c.errs
}

func (c *checker) stringSet(path *field.Path, values []string) {
	c.maxItems(path, len(values), maxListItems)
	seen := map[string]bool{}
	for i, value := range values {
		c.required(path.Index(i), value)
		c.distinct(path.Index(i), value, seen)
	}
}

func builtInProviders() []string {
	var names []string
	for member := range reflect.TypeFor[v1beta1.ProviderSpec]().Fields() {
		if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); member.Type != reflect.TypeFor[*v1beta1.ExternalSpec]() {
			names = append(names, name)
		}
	}
	return names
}

// providersWith names the providers that have a capability, for an error message.
func providersWith(has func(v1beta1.ProviderCapabilities) bool) string {
	names := slices.DeleteFunc(builtInProviders(), func(name string) bool { return !has(v1beta1.CapabilitiesOf(name)) })
	slices.Sort(names)
	return strings.Join(names, ", ") + " and out-of-tree providers"
}
