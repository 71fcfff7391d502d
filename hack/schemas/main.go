// Command schemas writes what other tools need to know of the API's types: JSON schemas, and Kustomize's
// configuration. Run it in the repository's root. With -swagger, it prints the input of applyconfiguration-gen instead.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

func main() {
	swagger := flag.Bool("swagger", false, "print the types as OpenAPI 2.0")
	flag.Parse()
	run := write
	if *swagger {
		run = func() error { return json.NewEncoder(os.Stdout).Encode(swaggerOf(definitionsV2())) }
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func write() error {
	files, err := generate(".")
	if err != nil {
		return err
	}
	for path, content := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns the files by their paths below the repository's root.
func generate(root string) (map[string][]byte, error) {
	kinds, err := readKinds(root)
	if err != nil {
		return nil, err
	}
	documents := map[string]any{"artifacts/kustomize/openapi.json": kustomizeOpenAPI(kinds)}
	for _, k := range kinds {
		documents["artifacts/schemas/"+strings.ToLower(k.Kind)+"_"+k.Version+".json"] = jsonSchema(k)
	}
	files := map[string][]byte{}
	for path, document := range documents {
		content, err := json.MarshalIndent(document, "", " ")
		if err != nil {
			return nil, err
		}
		files[path] = append(content, '\n')
	}
	files["artifacts/kustomize/references.yaml"], err = kustomizeReferences(kinds)
	return files, err
}

func swaggerOf(definitions spec.Definitions) *spec.Swagger {
	return &spec.Swagger{SwaggerProps: spec.SwaggerProps{
		Swagger: "2.0", Info: &spec.Info{InfoProps: spec.InfoProps{Title: "Remuda", Version: "v1beta1"}},
		Paths: &spec.Paths{Paths: map[string]spec.PathItem{}}, Definitions: definitions,
	}}
}
