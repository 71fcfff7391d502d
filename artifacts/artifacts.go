// Package artifacts embeds what Remuda ships beside its programs.
package artifacts

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

//go:embed chart/files/rbac/*.yaml namespace.yaml remuda.yaml plugin/claim.yaml
var files embed.FS

// ExampleMachineSet is the pool with which a sandbox starts.
//
//go:embed examples/machineset.yaml
var ExampleMachineSet string

// Manifest returns the namespace and the objects of the chart, in the order in which to apply them. The chart has its
// default values or, with onClaim, one member of Remuda's etcd on a claim.
func Manifest(onClaim bool) ([]*unstructured.Unstructured, error) {
	if onClaim {
		return withClaim()
	}
	namespace, namespaceErr := read("namespace.yaml")
	objects, err := read("remuda.yaml")
	return append(namespace, objects...), errors.Join(namespaceErr, err)
}

// withClaim puts the objects that depend on the placement around the roles, which do not.
func withClaim() ([]*unstructured.Unstructured, error) {
	objects, err := read("plugin/claim.yaml")
	roles, rolesErr := RBAC()
	if err := errors.Join(err, rolesErr); err != nil {
		return nil, err
	}
	return slices.Insert(objects, 1, roles...), nil
}

// RBAC returns the service accounts, roles, bindings and flow schemas that the chart installs.
func RBAC() ([]*unstructured.Unstructured, error) {
	return read("chart/files/rbac/*.yaml")
}

// UserRoles returns the ClusterRoles that administrators bind.
func UserRoles() ([]*unstructured.Unstructured, error) {
	return read("chart/files/rbac/user-roles.yaml")
}

func read(pattern string) ([]*unstructured.Unstructured, error) {
	paths, err := fs.Glob(files, pattern)
	if err != nil {
		return nil, err
	}
	var all []*unstructured.Unstructured
	for _, path := range paths {
		file, err := files.Open(path)
		if err != nil {
			return nil, err
		}
		objects, err := Decode(file)
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

// Decode reads a stream of YAML documents, leaving out the empty ones.
func Decode(manifest io.Reader) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(manifest)
	for {
		var object *unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case object != nil:
			objects = append(objects, object)
		}
	}
}
