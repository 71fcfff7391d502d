package v1beta1

import (
	"reflect"
	"slices"
	"testing"
)

func TestEveryOverrideHasAFieldToReplace(t *testing.T) {
	for member := range reflect.TypeFor[ProviderOverrides]().Fields() {
		spec, ok := reflect.TypeFor[ProviderSpec]().FieldByName(member.Name)
		if !ok || !spec.Type.Implements(reflect.TypeFor[ProviderConfig]()) {
			t.Fatalf("ProviderSpec.%s is missing, or is no ProviderConfig", member.Name)
		}
		for override := range member.Type.Elem().Fields() {
			target, ok := spec.Type.Elem().FieldByName(override.Name)
			if !ok || (override.Type != target.Type && override.Type != reflect.PointerTo(target.Type)) {
				t.Errorf("%s.%s has no field of the same name and type in the spec", member.Name, override.Name)
			}
		}
	}
}

func TestCapabilitiesBelongToMembers(t *testing.T) {
	var all ProviderSpec
	for _, member := range reflect.ValueOf(&all).Elem().Fields() {
		member.Set(reflect.New(member.Type().Elem()))
	}
	for name := range builtInCapabilities {
		if !slices.Contains(all.Members(), name) {
			t.Errorf("%q has capabilities, and is no member of ProviderSpec", name)
		}
	}
}

func TestEveryMemberThatNamesIPPoolsGetsAddresses(t *testing.T) {
	for member := range reflect.TypeFor[ProviderSpec]().Fields() {
		if hasField(member.Type, "IPPools") != member.Type.Implements(reflect.TypeFor[IPPoolConfig]()) {
			t.Errorf("%s must implement IPPoolConfig exactly if it has a field IPPools", member.Type)
		}
	}
}

func hasField(t reflect.Type, name string) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return hasField(t.Elem(), name)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() && (field.Name == name || hasField(field.Type, name)) {
				return true
			}
		}
	}
	return false
}
