package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/bounds"
)

// A Queue returns when a write with a body of so many bytes may be processed. Done ends its turn.
type Queue func(ctx context.Context, size int) (done func(), err error)

// BoundRequests rejects a write that is past the bounds, before field management sees it. The library also merges apply
// patches and strategic ones into an object with no serializer in between. Bodies of more than maxBytes are left for it to reject.
func (r *Registry) BoundRequests(next http.Handler, maxBytes int64, queue Queue) http.Handler {
	codecs := NewSerializer(r.options.Scheme)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		info, _ := request.RequestInfoFrom(req.Context())
		goType := r.typeWritten(req.Method, info)
		// What is sent to no kind, such as a backup, has bounds of its own.
		if goType == nil {
			next.ServeHTTP(w, req)
			return
		}
		reject := func(err error) { responsewriters.ErrorNegotiated(err, codecs, groupVersion, w, req) }
		body, err := io.ReadAll(io.LimitReader(req.Body, maxBytes+1))
		if err != nil {
			reject(apierrors.NewBadRequest(err.Error()))
			return
		}
		done, err := queue(req.Context(), len(body))
		if err != nil {
			reject(err)
			return
		}
		defer done()
		if err := checkBody(req, body, goType, maxBytes); err != nil {
			reject(apierrors.NewBadRequest(err.Error()))
			return
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
		if req.Method == http.MethodPatch {
			req = r.expandFreeForm(req, info)
		} else if info.Verb == "create" && info.Subresource == "" {
			req = req.WithContext(withLookups(req.Context(), info.Resource))
		}
		next.ServeHTTP(w, req)
	})
}

// typeWritten returns the type of the kind that a request writes to, or nil.
func (r *Registry) typeWritten(method string, info *request.RequestInfo) reflect.Type {
	if method == http.MethodGet || info == nil || info.APIGroup != groupVersion.Group {
		return nil
	}
	for goType, k := range r.kinds {
		if k.plural() == info.Resource {
			return goType
		}
	}
	return nil
}

func checkBody(req *http.Request, body []byte, goType reflect.Type, maxBytes int64) (err error) {
	if int64(len(body)) > maxBytes {
		return nil
	}
	if mediaType, _, _ := strings.Cut(req.Header.Get("Content-Type"), ";"); strings.Contains(strings.ToLower(mediaType), "yaml") {
		if err := bounds.CheckAliases(body, int(maxBytes)); err != nil {
			return err
		}
		if body, err = yaml.YAMLToJSON(body); err != nil {
			return err
		}
	}
	if err := errors.Join(bounds.CheckCounts(body), checkMetadata(body)); err != nil || req.Method != http.MethodPatch {
		return err
	}
	// The values of a JSON patch have no type here. The serializer checks the object that comes of them.
	return bounds.Check(body, func() reflect.Type { return goType })
}

// maxMetadataItems is for what the library validates itself on an update, with no limit on the errors.
const maxMetadataItems = 1000

func checkMetadata(body []byte) error {
	var object struct {
		Metadata struct {
			Labels, Annotations                        map[string]json.RawMessage
			Finalizers, OwnerReferences, ManagedFields []json.RawMessage
		}
	}
	// An item takes two bytes at the least.
	if m := &object.Metadata; len(body) > 2*maxMetadataItems && json.Unmarshal(body, &object) == nil &&
		max(len(m.Labels), len(m.Annotations), len(m.Finalizers), len(m.OwnerReferences), len(m.ManagedFields)) > maxMetadataItems {
		return fmt.Errorf("a list or a map in the metadata may have at most %d items", maxMetadataItems)
	}
	return nil
}

// The library joins a reply's errors in time that grows with the square of their number.
const maxErrors, maxErrorBytes = 50, 1000

// brief keeps the first errors, and leaves long values out of them.
func brief(errs field.ErrorList) field.ErrorList {
	kept := slices.Clone(errs[:min(len(errs), maxErrors)])
	for i, err := range kept {
		if len(err.Error()) > maxErrorBytes {
			kept[i] = &field.Error{Type: err.Type, Field: fmt.Sprintf("%.300s", err.Field), BadValue: field.OmitValueType{}, Detail: fmt.Sprintf("%.600s", err.Detail)}
		}
	}
	if len(errs) > maxErrors {
		kept = append(kept, field.Invalid(field.NewPath("spec"), field.OmitValueType{}, fmt.Sprintf("has %d more errors", len(errs)-maxErrors)))
	}
	return kept
}
