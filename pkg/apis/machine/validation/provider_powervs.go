package validation

import (
	"regexp"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func validatePowerVS(spec *v1beta1.PowerVSSpec, path *field.Path) field.ErrorList {
	var c checker
	c.exactlyOne(path.Child("network"), "network and networkPattern", spec.Network != "", spec.NetworkPattern != "")
	if _, err := regexp.Compile(spec.NetworkPattern); err != nil {
		c.add(field.Invalid(path.Child("networkPattern"), spec.NetworkPattern, err.Error()))
	}
	c.add(oneOf(path.Child("processorType"), spec.ProcessorType, v1beta1.PowerVSShared, v1beta1.PowerVSCapped, v1beta1.PowerVSDedicated)...)
	if cores := spec.Processors; cores != nil {
		step, want := int64(250), "must be a positive multiple of 0.25"
		if spec.ProcessorType == v1beta1.PowerVSDedicated {
			step, want = 1000, "must be a positive whole number, as they are dedicated"
		}
		c.check(cores.Sign() > 0 && cores.MilliValue()%step == 0, path.Child("processors"), cores.String(), want)
	}
	c.multipleOf(path.Child("memory"), spec.Memory, "1Gi")
	ibmCloudTag.each(&c, path.Child("tags"), spec.Tags)
	for i, tag := range spec.Tags {
		tagRules{maxKey: 128}.checkKey(&c, path.Child("tags").Index(i), tag)
	}
	for i, balancer := range spec.LoadBalancers {
		at := path.Child("loadBalancers").Index(i)
		c.required(at.Child("name"), balancer.Name)
		c.between(at.Child("port"), balancer.Port, 1, 65535)
		c.check((balancer.Pool == "") == (balancer.Port == 0), at.Child("port"), balancer.Port, "pool and port must be given together")
	}
	return c.errs
}
