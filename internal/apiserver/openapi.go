package apiserver

import (
	"maps"
	"strings"

	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// withoutKubernetesTypes leaves it to the cluster to define Kubernetes' own types in OpenAPI 2.0, which is one document
// for all servers. The aggregator would keep ours too wherever the two releases differ by a word, and client-go cannot
// parse a document that defines a kind twice.
func withoutKubernetesTypes(document *spec.Swagger) (*spec.Swagger, error) {
	maps.DeleteFunc(document.Definitions, func(name string, _ spec.Schema) bool { return strings.HasPrefix(name, "io.k8s.") })
	return document, nil
}

// withdrawSharedDocuments stops serving the OpenAPI 3 documents that every server has. The aggregator would serve
// ours in place of the cluster's.
func withdrawSharedDocuments(documents *handler3.OpenAPIService) {
	documents.DeleteGroupVersion("apis")
	documents.DeleteGroupVersion("version")
}
