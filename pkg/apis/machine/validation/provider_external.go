package validation

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func validateExternal(spec *v1beta1.ExternalSpec, path *field.Path) field.ErrorList {
	var c checker
	c.objectName(path.Child("name"), spec.Name)
	c.check(v1beta1.IsOutOfTree(spec.Name), path.Child("name"), spec.Name, "must contain a dot, such as cloud.example.com")
	c.shallow(path.Child("config"), spec.Config)
	var fields map[string]json.RawMessage
	c.check(len(spec.Config.Raw) == 0 || json.Unmarshal(spec.Config.Raw, &fields) == nil,
		path.Child("config"), field.OmitValueType{}, "must be an object")
	c.maxItems(path.Child("networks"), len(spec.Networks), 10)
	for i, network := range spec.Networks {
		c.ipPools(path.Child("networks").Index(i).Child("ipPools"), network.IPPools)
	}
	return c.errs
}
