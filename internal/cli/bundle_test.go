package cli

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestABundleLeavesOutWhatMayBeSecret(t *testing.T) {
	var object any
	if err := yaml.Unmarshal([]byte(`
metadata: {name: kept, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2, machine.remuda.io/revision: kept}}
spec:
  proxyURL: http://user:hunter2@kept:3128
  files: [{path: kept, content: hunter2}]
  preJoinCommands: [login hunter2]
  template: {metadata: {labels: {a: kept}}, spec: {provider: {gcp: {zone: kept, metadata: {key: hunter2}}, external: {config: {key: hunter2}}}}}
`), &object); err != nil {
		t.Fatal(err)
	}
	text, err := yaml.Marshal(withoutSecrets(object, false))
	if err != nil || strings.Contains(string(text), "hunter2") || strings.Count(string(text), "kept") != 6 {
		t.Errorf("got %v, and:\n%s", err, text)
	}
}
