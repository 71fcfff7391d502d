package registry

import (
	"bytes"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/bounds"
)

// NewSerializer returns the encodings of requests and answers. It rejects what is past the bounds before it parses
// it. It leaves out protobuf, which Remuda's types lack: a client that is offered that gets an error, and does not
// fall back to JSON.
func NewSerializer(scheme *runtime.Scheme) runtime.NegotiatedSerializer {
	codecs := serializer.NewCodecFactory(scheme)
	offered := slices.DeleteFunc(slices.Clone(codecs.SupportedMediaTypes()), func(info runtime.SerializerInfo) bool {
		return info.MediaType == runtime.ContentTypeProtobuf
	})
	for i, info := range offered {
		isYAML := info.MediaType == runtime.ContentTypeYAML
		offered[i].Serializer = boundedSerializer{info.Serializer, scheme, isYAML}
		offered[i].StrictSerializer = boundedSerializer{info.StrictSerializer, scheme, isYAML}
	}
	return negotiated{codecs, offered}
}

type negotiated struct {
	runtime.NegotiatedSerializer
	offered []runtime.SerializerInfo
}

func (n negotiated) SupportedMediaTypes() []runtime.SerializerInfo { return n.offered }

type boundedSerializer struct {
	runtime.Serializer
	scheme *runtime.Scheme
	isYAML bool
}

func (s boundedSerializer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	document := data
	if s.isYAML {
		var err error
		if document, err = yaml.YAMLToJSON(data); err != nil {
			return nil, nil, err
		}
	}
	if err := bounds.Check(document, typeOf(s.scheme, document, into)); err != nil {
		return nil, nil, err
	}
	return s.Serializer.Decode(data, defaults, into)
}

// typeOf goes by the kind that a document states, as the decoder does, even if another was expected.
func typeOf(scheme *runtime.Scheme, document []byte, expected runtime.Object) bounds.TypeFunc {
	return func() reflect.Type {
		if stated, err := json.DefaultMetaFactory.Interpret(document); err == nil {
			if goType, known := scheme.KnownTypes(groupVersion)[stated.Kind]; known {
				return goType
			}
		}
		return reflect.TypeOf(expected)
	}
}

// NewStorageCodec returns the encoding of stored objects. One that was stored past the bounds is read as the
// nearest that is within them, so that it can be listed, corrected and deleted.
func NewStorageCodec(scheme *runtime.Scheme) runtime.Codec {
	return clampingCodec{serializer.NewCodecFactory(scheme).LegacyCodec(groupVersion), scheme}
}

type clampingCodec struct {
	runtime.Codec
	scheme *runtime.Scheme
}

func (c clampingCodec) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	data, excess := bounds.Clamp(data, typeOf(c.scheme, data, into))
	object, kind, err := c.Codec.Decode(data, defaults, into)
	if stored, ok := object.(Object); ok && excess != nil {
		klog.ErrorS(excess, "A stored object is past a limit, and is served cut down to it", "type", reflect.TypeOf(stored).Elem().Name(), "object", klog.KObj(stored))
	}
	return object, kind, err
}

// BoundPatches rejects a patch that is past the bounds. The library merges apply patches and strategic ones into
// an object with no serializer in between. Bodies of more than maxBytes are left for it to reject.
func (r *Registry) BoundPatches(next http.Handler, maxBytes int64) http.Handler {
	codecs := NewSerializer(r.options.Scheme)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if info, ok := request.RequestInfoFrom(req.Context()); ok && req.Method == http.MethodPatch && info.APIGroup == groupVersion.Group {
			if err := r.checkPatch(req, info.Resource, maxBytes); err != nil {
				responsewriters.ErrorNegotiated(apierrors.NewBadRequest(err.Error()), codecs, groupVersion, w, req)
				return
			}
			req = r.expandFreeForm(req, info)
		}
		next.ServeHTTP(w, req)
	})
}

func (r *Registry) checkPatch(req *http.Request, resource string, maxBytes int64) error {
	patch, err := io.ReadAll(io.LimitReader(req.Body, maxBytes+1))
	req.Body = io.NopCloser(bytes.NewReader(patch))
	if err != nil || int64(len(patch)) > maxBytes {
		return err
	}
	if strings.HasPrefix(req.Header.Get("Content-Type"), string(types.ApplyYAMLPatchType)) {
		if patch, err = yaml.YAMLToJSON(patch); err != nil {
			return err
		}
	}
	// The values of a JSON patch have no type here. The serializer checks the object that comes of them.
	return bounds.Check(patch, func() reflect.Type {
		for goType, k := range r.kinds {
			if k.plural() == resource {
				return goType
			}
		}
		return nil
	})
}
