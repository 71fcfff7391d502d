package convert

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

func TestAFileMeansTheSameInEveryForm(t *testing.T) {
	plain := strings.Replace(sample(t, "adopt-openshift"), "team: hay", "team: Heu für 🐎", 1)
	var objects []string
	for document := range strings.SplitSeq(plain, "---\n") {
		object, err := yaml.YAMLToJSON([]byte(document))
		if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, string(object))
	}
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	bare := strings.NewReplacer(`"apiVersion":"machine.openshift.io/v1beta1","kind":"Machine",`, "").Replace(objects[1] + "," + objects[2])
	want := printObjects(t, run(plain, Options{Adopt: true}))
	if !strings.Contains(want, "Heu f") {
		t.Fatalf("the plain form gives:\n%s", want)
	}
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(plain, "\n", "\r\n"),
		"byte-order marks": "\ufeff" + strings.ReplaceAll(plain, "---\n", "\ufeff---\n"),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"empty documents":  "---\n# nothing\n---\n" + plain + "...\n---\n",
		"other kinds":      "kind: Service\napiVersion: v1\n---\n" + plain + "---\nkind: Machine\napiVersion: machine.sapcloud.io/v1alpha1\n",
		"twice":            plain + "---\n" + plain,
		"anchors":          strings.Replace(strings.Replace(plain, "{instanceType: m6i.large,", "&base {instanceType: m6i.large,", 1), "{instanceType: m6i.xlarge, ami: {id: ami-1}, placement: {region: eu-west-1}}", "{instanceType: m6i.xlarge, <<: *base}", 1),
		"JSON in a row":    strings.ReplaceAll(strings.Join(objects, "\n"), "🐎", `\ud83d\udc0e`),
		"a JSON array":     "[" + strings.Join(objects, ",\n\t") + "]",
		"a List":           `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(objects, ",") + "]}",
		"a typed list":     objects[0] + `{"apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineList", "items": [` + bare + "]}",
	} {
		result := run(text, Options{Adopt: true})
		if diff := cmp.Diff(want, printObjects(t, result)); diff != "" {
			t.Errorf("%s (-want +got):\n%s%s", name, diff, printAdvice(result))
		}
	}
}

func TestUnreadableFilesAreRejectedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "contains no machine object",
		"name: f\xfcr":          "save it as UTF-8",
		"k\x00i\x00n\x00d\x00":  "save it as UTF-8",
		"a: 1\n b: 2":           "line 2",
		"name: {{ .Name }}":     "render templates",
		"{\"a\": 1,\n\"a\": 2}": `line 2: the key "a" is given twice`,
		"a: &a [*a]":            "through aliases",
		"a: &a [1,1,1,1,1,1,1,1,1]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a]\nc: &c [*b,*b,*b,*b,*b,*b,*b,*b]\nd: &d [*c,*c,*c,*c,*c,*c,*c,*c]\ne: [*d,*d,*d,*d,*d,*d,*d,*d]": "through aliases",
	} {
		if result := run(text, Options{}); !result.Failed() || !strings.Contains(printAdvice(result), want) {
			t.Errorf("%q: want an error with %q, got %s", text, want, printAdvice(result))
		}
	}
}

func TestAnAliasCostsItsBytes(t *testing.T) {
	for _, repeated := range []string{strings.Repeat("x", 100_000), "{" + "? " + strings.Repeat("x", 100_000) + " : 1}"} {
		if _, err := parse([]byte("a: &a " + repeated + "\nb: [" + strings.Repeat("*a,", 2000) + "]")); err == nil || !strings.Contains(err.Error(), "repeats too much") {
			t.Errorf("got %v", err)
		}
	}
}
