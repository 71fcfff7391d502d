package vsphere

import (
	"context"
	"fmt"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// retrieve returns all pages of a property read.
func (s *session) retrieve(ctx context.Context, filter types.PropertyFilterSpec) ([]types.ObjectContent, error) {
	collector := s.client.ServiceContent.PropertyCollector
	first, err := methods.RetrievePropertiesEx(ctx, s, &types.RetrievePropertiesEx{This: collector, SpecSet: []types.PropertyFilterSpec{filter}})
	if err != nil || first == nil || first.Returnval == nil {
		return nil, err
	}
	objects := first.Returnval.Objects
	for token := first.Returnval.Token; token != ""; {
		next, err := methods.ContinueRetrievePropertiesEx(ctx, s, &types.ContinueRetrievePropertiesEx{This: collector, Token: token})
		if err != nil {
			return nil, err
		}
		objects, token = append(objects, next.Returnval.Objects...), next.Returnval.Token
	}
	return objects, nil
}

// these selects properties of the given objects, and skips those that no longer exist.
func these(refs []moref, paths ...string) types.PropertyFilterSpec {
	filter := types.PropertyFilterSpec{ReportMissingObjectsInResults: new(true), PropSet: []types.PropertySpec{{Type: refs[0].Type, PathSet: paths}}}
	for _, ref := range refs {
		filter.ObjectSet = append(filter.ObjectSet, types.ObjectSpec{Obj: ref})
	}
	return filter
}

// listedBy selects properties of the objects of a kind that the property list of parent refers to.
func listedBy(parent moref, list, kind string, paths ...string) types.PropertyFilterSpec {
	return types.PropertyFilterSpec{
		ObjectSet: []types.ObjectSpec{{Obj: parent, Skip: new(true), SelectSet: []types.BaseSelectionSpec{
			&types.TraversalSpec{Type: parent.Type, Path: list, Skip: new(false)},
		}}},
		PropSet: []types.PropertySpec{{Type: kind, PathSet: paths}},
	}
}

// vanished reports whether an object was deleted while it was being read.
func vanished(object types.ObjectContent) bool {
	for _, missing := range object.MissingSet {
		if _, ok := missing.Fault.Fault.(*types.ManagedObjectNotFound); ok {
			return true
		}
	}
	return false
}

// withheld returns the reason why a property was not read, if there is one.
func withheld(object types.ObjectContent, path string) error {
	for _, missing := range object.MissingSet {
		if missing.Path == path && missing.Fault.Fault != nil {
			return fmt.Errorf("reading %s of %s: %w", path, object.Obj.Value, soap.WrapVimFault(missing.Fault.Fault))
		}
	}
	return nil
}

// propertyOf returns a property's value, or zero if it is unset.
func propertyOf[T any](object types.ObjectContent, path string) (value T) {
	for _, property := range object.PropSet {
		if property.Name == path {
			value, _ = property.Val.(T)
		}
	}
	return value
}
