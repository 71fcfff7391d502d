package validation

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestABootImageOverrulesNoImageThatIsNamed(t *testing.T) {
	validate := func(pool *v1beta1.PoolSpec) field.ErrorList {
		return validateTemplate(&pool.Template, pool.Variants(), "default", specPath)
	}
	checkSpecEdits(t, validate, `template: {spec: {account: a, os: {bootImage: ubuntu}, provider: {aws: {instanceType: m7i.large}}}}`, map[string]string{
		`zones: [{name: a, provider: {aws: {instanceType: m7i.xlarge}}}]`:             "",
		`zones: [{name: a, provider: {aws: {ami: {id: ami-0123456789abcdef0}}}}]`:     "zones[0].provider",
		`fallbacks: [{name: a, provider: {aws: {ami: {id: ami-0123456789abcdef0}}}}]`: "fallbacks[0].provider",
	})
}

func TestSizes(t *testing.T) {
	validate := func(pool *v1beta1.PoolSpec) field.ErrorList {
		return validateTemplate(&pool.Template, pool.Variants(), "default", specPath)
	}
	named := func(count int) (list string) {
		for i := range count {
			list += fmt.Sprintf("{name: x%d},", i)
		}
		return "[" + list + "]"
	}
	checkSpecEdits(t, validate, `template: {spec: {account: a, provider: {simulated: {}}}}`, map[string]string{
		`sizes: [{name: a, price: "0.25", provider: {simulated: {size: large}}}]`: "",
		`sizes: [{name: a, price: "$1"}]`:                                         "sizes[0].price",
		`sizes: [{name: a}, {name: a}]`:                                           "sizes[1].name",
		`sizes: [{name: a/b}]`:                                                    "sizes[0].name",
		`sizes: [{name: a, provider: {aws: {instanceType: m7i.large}}}]`:          "sizes[0].provider.aws",
		"sizes: " + named(100):                                                    "",
		"sizes: " + named(101):                                                    "sizes",
		"sizes: " + named(100) + ", zones: " + named(13):                          "sizes",
	})
}
