package registry

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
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
