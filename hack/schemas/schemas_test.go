package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/remuda-io/remuda/artifacts"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

const root = "../.."

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheFilesAreCurrent(t *testing.T) {
	files, err := generate(root)
	must(t, err)
	for name, want := range files {
		if got, err := os.ReadFile(path.Join(root, name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is outdated; run make generate (%v)", name, err)
		}
	}
}

// newChecker validates with the shipped files, and with the library that kubeconform uses.
func newChecker(t *testing.T) func(manifest string) (checked int, err error) {
	compiler := validator.NewCompiler()
	return func(manifest string) (checked int, failures error) {
		objects, err := artifacts.Decode(strings.NewReader(manifest))
		must(t, err)
		for _, object := range objects {
			if object.GroupVersionKind().Group == v1beta1.GroupName {
				schema, err := compiler.Compile(root + "/artifacts/schemas/" + strings.ToLower(object.GetKind()) + "_v1beta1.json")
				must(t, err)
				checked, failures = checked+1, errors.Join(failures, schema.Validate(object.Object))
			}
		}
		return checked, failures
	}
}

func TestTheSchemasAcceptEveryExampleAndTheManual(t *testing.T) {
	check, total, files := newChecker(t), 0, os.DirFS(root)
	yamlBlock := regexp.MustCompile("(?ms)^```yaml\n(.*?)^```$")
	for _, top := range []string{"artifacts/examples", "docs"} {
		must(t, fs.WalkDir(files, top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(files, name)
			var manifests []string
			for _, block := range yamlBlock.FindAllStringSubmatch(string(content), -1) {
				manifests = append(manifests, block[1])
			}
			if path.Ext(name) == ".yaml" && !strings.HasSuffix(name, ".values.yaml") {
				manifests = []string{string(content)}
			}
			for _, manifest := range manifests {
				if !strings.HasPrefix(manifest, "# Fragment") {
					checked, err := check(manifest)
					if total += checked; err != nil {
						t.Errorf("%s: %v", name, err)
					}
				}
			}
			return err
		}))
	}
	if total == 0 {
		t.Error("found no manifests")
	}
}

func TestTheSchemasRejectMistakes(t *testing.T) {
	check := newChecker(t)
	const template = "template: {spec: {className: c}}"
	for spec, want := range map[string]string{
		template + ", replicas: null, maxAge: 1h30m, strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 10%}}": "",
		"template: {spec: {provider: {vsphere: {memory: 1024}}, os: {kubeletConfig: {any: {thing: 1}}}}}":           "",
		"replicas: 1":                                                        "template",
		template + ", replicaz: 1":                                           "replicaz",
		template + ", replicas: 10001":                                       "/spec/replicas",
		template + ", replicas: three":                                       "/spec/replicas",
		template + ", deletePolicy: Youngest":                                "/spec/deletePolicy",
		template + ", maxAge: 30d":                                           "/spec/maxAge",
		template + ", zones: [{provider: {}}]":                               "/spec/zones/0",
		template + ", fallbacks: [" + strings.Repeat("{name: a},", 17) + "]": "/spec/fallbacks",
	} {
		_, err := check("apiVersion: machine.remuda.io/v1beta1\nkind: MachineDeployment\nmetadata: {name: a}\nspec: {" + spec + "}")
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestKeyedListsAreMergedByTheirKeyInEveryKindOfPatch(t *testing.T) {
	for name, definition := range definitions() {
		for list, schema := range definition.Properties {
			keys, keyed := schema.Extensions["x-kubernetes-list-map-keys"].([]any)
			if keyed && strings.HasPrefix(name, ours) && (schema.Extensions["x-kubernetes-patch-merge-key"] != keys[0] || schema.Extensions["x-kubernetes-patch-strategy"] != "merge") {
				t.Errorf("%s.%s needs the tags patchStrategy and patchMergeKey", name, list)
			}
		}
	}
}

var validators = map[string]any{
	"BootImage": validation.ValidateBootImage, "CloudAccount": validation.ValidateCloudAccount, "ClusterAutoscaler": validation.ValidateClusterAutoscaler,
	"ControlPlaneMachineSet": validation.ValidateControlPlaneMachineSet, "FleetConfig": validation.ValidateFleetConfig, "Host": validation.ValidateHost,
	"IPClaim": validation.ValidateIPClaim, "IPPool": validation.ValidateIPPool, "Machine": validation.ValidateMachine, "MachineAutoscaler": validation.ValidateMachineAutoscaler,
	"MachineClass": validation.ValidateMachineClass, "MachineDeployment": validation.ValidateMachineDeployment, "MachineSet": validation.ValidateMachineSet,
	"MachineHealthCheck": validation.ValidateMachineHealthCheck, "OperatingSystemProfile": validation.ValidateOperatingSystemProfile,
}

// ofSize returns a value for a field: that number, or a list or a map of that length.
func ofSize(schema spec.Schema, size int) any {
	switch {
	case schema.Items != nil:
		var item any = "a"
		if target(schema) != "" {
			item = map[string]any{}
		}
		return slices.Repeat([]any{item}, size)
	case schema.AdditionalProperties != nil:
		entries := map[string]any{}
		for i := range size {
			entries[fmt.Sprint("key", i)] = "1"
		}
		return entries
	}
	return int64(size)
}

var outOfRange = regexp.MustCompile("must be (between|at least|greater than)")

// rejects reports whether the server's validation objects to the size of a field, in an object that has little else.
func rejects(t *testing.T, all spec.Definitions, k kind, p place, size int) bool {
	var build func(owner string, path []string, at *field.Path) (map[string]any, *field.Path)
	build = func(owner string, path []string, at *field.Path) (map[string]any, *field.Path) {
		schema, at := all[owner].Properties[path[0]], at.Child(path[0])
		switch {
		case len(path) == 1:
			return map[string]any{path[0]: ofSize(schema, size)}, at
		case schema.Items != nil:
			item, end := build(target(schema), path[1:], at.Index(0))
			return map[string]any{path[0]: []any{item}}, end
		}
		value, end := build(target(schema), path[1:], at)
		return map[string]any{path[0]: value}, end
	}
	content, at := build(k.definition(), p.path, nil)
	for name, value := range map[string]string{"account": "a", "subnet": "192.0.2.0/24"} {
		must(t, unstructured.SetNestedField(content, value, "spec", name))
	}
	// Zones are looked at only beside a provider.
	if p.name() == "zones" || p.name() == "sizes" || p.name() == "fallbacks" {
		for _, path := range [][]string{{"spec"}, {"spec", "template", "spec"}} {
			must(t, unstructured.SetNestedMap(content, map[string]any{}, append(path, "provider", "simulated")...))
		}
	}
	validate := reflect.ValueOf(validators[k.Kind])
	object := reflect.New(validate.Type().In(0).Elem())
	encoded, err := json.Marshal(content)
	must(t, errors.Join(err, json.Unmarshal(encoded, object.Interface())))
	return slices.ContainsFunc(validate.Call([]reflect.Value{object})[0].Interface().(field.ErrorList), func(err *field.Error) bool {
		return err.Field == at.String() && (err.Type == field.ErrorTypeTooMany || outOfRange.MatchString(err.Detail))
	})
}

func TestEachLimitInTheSchemasIsTheServers(t *testing.T) {
	kinds, err := readKinds(root)
	must(t, err)
	all, confirmed := definitions(), map[string]bool{}
	for _, k := range kinds {
		for _, p := range placesIn(all, target(all[k.definition()].Properties["spec"]), "spec") {
			// Each is the last size that is allowed, and the step that leads past it.
			var limits [][2]int
			for _, length := range []*int64{p.schema.MaxItems, p.schema.MaxProperties} {
				if length != nil {
					limits = append(limits, [2]int{int(*length), 1})
				}
			}
			for step, number := range map[int]*float64{1: p.schema.Maximum, -1: p.schema.Minimum} {
				if number != nil {
					limits = append(limits, [2]int{int(*number), step})
				}
			}
			for _, limit := range limits {
				// A type may also stand where it is validated only with more around it.
				name := fmt.Sprint(p.owner, ".", p.name(), " ", limit[0])
				confirmed[name] = confirmed[name] || (rejects(t, all, k, p, limit[0]+limit[1]) && !rejects(t, all, k, p, limit[0]))
			}
		}
	}
	for name, agrees := range confirmed {
		if !agrees {
			t.Errorf("%s is not the limit that validation enforces", name)
		}
	}
	if len(confirmed) == 0 {
		t.Error("the schemas have no limits")
	}
}
