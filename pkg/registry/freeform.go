package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
)

// The library merges a strategic patch by the Go types of the fields, so it fails below the top of free-form JSON,
// such as kubeletConfig. Such a part of a patch is merged here instead, and passed on as a replacement of the whole.

const directive = "$patch"

// expandedFrom is the context key of the object into which a request's patch was merged.
type expandedFrom struct{}

// expandFreeForm leaves a patch that it cannot read, or whose object it cannot, for the library to report.
func (r *Registry) expandFreeForm(req *http.Request, info *request.RequestInfo) *http.Request {
	storage, served := r.storage[info.Resource]
	if !served || info.Subresource != "" || !strings.HasPrefix(req.Header.Get("Content-Type"), string(types.StrategicMergePatchType)) {
		return req
	}
	body, err := io.ReadAll(req.Body)
	req.Body = io.NopCloser(bytes.NewReader(body))
	var patch map[string]any
	schema := strategicpatch.PatchMetaFromStruct{T: reflect.TypeOf(storage.New())}
	if err != nil || utiljson.Unmarshal(body, &patch) != nil || !expand(patch, nil, schema) {
		return req
	}
	object, err := r.Lookup(req.Context(), info.Resource, info.Namespace, info.Name)
	if err != nil {
		return req
	}
	stored, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object) // API types always convert
	expand(patch, stored, schema)
	body, _ = json.Marshal(patch) // it was decoded from JSON
	req = req.WithContext(context.WithValue(req.Context(), expandedFrom{}, object))
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return req
}

// expand reports whether a patch reaches below the top of free-form JSON, and rewrites the parts that stored has too.
func expand(patch, stored map[string]any, schema strategicpatch.LookupPatchMeta) (found bool) {
	if patch[directive] != nil {
		return false
	}
	for name, value := range patch {
		switch value := value.(type) {
		case map[string]any:
			current, _ := stored[name].(map[string]any)
			switch field, _, err := schema.LookupPatchMetadataForStruct(name); {
			case err != nil:
			case field.(strategicpatch.PatchMetaFromStruct).T != reflect.TypeFor[runtime.RawExtension]():
				found = expand(value, current, field) || found
			case value[directive] == nil && slices.ContainsFunc(slices.Collect(maps.Values(value)), isNested):
				if found = true; current != nil {
					patch[name] = replacement(current, value)
				}
			}
		case []any:
			if item, list, err := schema.LookupPatchMetadataForSlice(name); err == nil && list.GetPatchMergeKey() != "" {
				current, _ := stored[name].([]any)
				for _, entry := range value {
					entry, _ := entry.(map[string]any)
					found = expand(entry, itemLike(entry, current, list.GetPatchMergeKey()), item) || found
				}
			}
		}
	}
	return found
}

func isNested(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

func itemLike(entry map[string]any, list []any, key string) map[string]any {
	for _, item := range list {
		if item, _ := item.(map[string]any); reflect.DeepEqual(item[key], entry[key]) {
			return item
		}
	}
	return nil
}

// replacement is the strategic patch that has the effect of a JSON merge patch. Both objects were decoded from JSON.
func replacement(current, patch map[string]any) json.RawMessage {
	patch[directive] = "replace"
	document, _ := json.Marshal(current)
	changes, _ := json.Marshal(patch)
	merged, _ := jsonpatch.MergePatch(document, changes)
	return merged
}

// ifStillAsExpanded keeps an expanded patch from undoing an edit that came after the expansion.
func (s *store[T]) ifStillAsExpanded(admit rest.ValidateObjectUpdateFunc) rest.ValidateObjectUpdateFunc {
	return func(ctx context.Context, object, old runtime.Object) error {
		from, expanded := ctx.Value(expandedFrom{}).(T)
		if expanded && (from.GetUID() != old.(T).GetUID() || from.GetGeneration() != old.(T).GetGeneration()) {
			return s.conflict(from.GetName(), errors.New("its spec was changed during the patch; try again"))
		}
		return admit(ctx, object, old)
	}
}
