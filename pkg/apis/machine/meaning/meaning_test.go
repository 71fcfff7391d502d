package meaning

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func machine(t testing.TB, text string) (spec v1beta1.MachineSpec) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestWhatMeansTheSame(t *testing.T) {
	provider := func(member string) string { return `{"provider":{` + member + `}}` }
	config := func(value string) string { return provider(`"external":{"config":{"a":` + value + `}}`) }
	kubelet := func(fields string) string { return `{"os":{"kubeletConfig":{` + fields + `}}}` }
	for _, test := range []struct{ a, b, differs string }{
		{`{}`, `{"role":"Worker","os":{"profile":"ubuntu","kubeletConfig":{ }},"deletion":{"drain":"Evict"}}`, ""},
		{`{}`, `{"os":{"profile":"flatcar"}}`, "os.profile"},
		{`{"deletion":{"drainTimeout":"90m"}}`, `{"deletion":{"drainTimeout":"1.5h"}}`, ""},
		{provider(`"vsphere":{"memory":"0.5Gi"}`), provider(`"vsphere":{"memory":536870912}`), ""},
		{provider(`"vsphere":{"memory":"16Gi"}`), provider(`"vsphere":{"memory":"16G"}`), "provider.vsphere.memory"},
		{provider(`"powerVS":{}`), provider(`"powerVS":{"processors":"0.5"}`), ""},
		{provider(`"powerVS":{"processorType":"Dedicated"}`), provider(`"powerVS":{"processorType":"Dedicated","processors":"1000m"}`), ""},
		{provider(`"powerVS":{}`), provider(`"powerVS":{"processors":"1"}`), "provider.powerVS.processors"},
		{provider(`"gcp":{"shieldedInstance":{"vTPM":false}}`), provider(`"gcp":{"shieldedInstance":{"vTPM":false,"integrityMonitoring":false}}`), ""},
		{provider(`"gcp":{}`), provider(`"gcp":{"shieldedInstance":{"vTPM":true}}`), "provider.gcp.shieldedInstance"},
		{provider(`"aws":{"spot":{"maxPrice":"0.25"}}`), provider(`"aws":{"spot":{"maxPrice":"0.250"}}`), ""},
		{config(`100`), config(`1.0E+2`), ""},
		{config(`0`), config(`-0.0`), ""},
		{config(`1e300`), config(`10e299`), ""},
		{config(`9007199254740992`), config(`9007199254740993`), "provider.external.config.a"},
		{config(`1`), config(`"1"`), "provider.external.config.a"},
		{config(`[1,2]`), config(`[2,1]`), "provider.external.config.a"},
		{config(`{}`), config(`null`), "provider.external.config.a"},
		{config(`"1m"`), config(`"60s"`), "provider.external.config.a"},
		{kubelet(`"syncFrequency":"1m"`), kubelet(`"syncFrequency":"60s"`), ""},
		{kubelet(`"kubeReserved":{"cpu":"0.5","memory":"1Gi"}`), kubelet(`"kubeReserved":{"memory":"1024Mi","cpu":"500m"}`), ""},
		{kubelet(`"evictionHard":{"nodefs.available":"10%"}`), kubelet(`"evictionHard":{"nodefs.available":"10"}`), "os.kubeletConfig.evictionHard.nodefs.available"},
		{provider(`"vsphere":{"memory":"1e999999999"}`), provider(`"vsphere":{"memory":"1Gi"}`), "provider.vsphere.memory"},
	} {
		a, b := machine(t, test.a), machine(t, test.b)
		want := slices.DeleteFunc([]string{test.differs}, func(path string) bool { return path == "" })
		if got := Differences("", a, b); !slices.Equal(got, want) || (Hash(a) == Hash(b)) != (len(want) == 0) {
			t.Errorf("%s and %s differ in %v, and hash to %q and %q", test.a, test.b, got, Hash(a), Hash(b))
		}
	}
}

const usual = `{"account":"lab","kubernetesVersion":"1.34.3","provider":{"vsphere":{"datacenter":"DC0","cpus":4,"memory":"16Gi"}}}`

// Hashes are stored. The first of these is what v0.1.0 computes.
func TestStoredHashesStay(t *testing.T) {
	spec := machine(t, usual)
	if spelling, stamp := SpellingHash(spec), Stamp(spec); spelling != "96c624f552" || stamp != "v2-96c624f552" {
		t.Errorf("the hashes are %s and %s", spelling, stamp)
	}
	spec.OS.Profile = v1beta1.ProfileUbuntu
	if spelling := SpellingHash(spec); spelling == Hash(spec) || !Matches(spelling, spec) || !Matches(Hash(spec), spec) || Matches("other", spec) {
		t.Errorf("with a default written out, %s and %s are not both recognised", spelling, Hash(spec))
	}
}

func BenchmarkHash(b *testing.B) {
	spec := machine(b, usual)
	for b.Loop() {
		Hash(spec)
	}
}

func TestNoHashDependsOnTheSpellingOfADuration(t *testing.T) {
	// The default that is written out keeps the two versions of the hash apart.
	settings := func(timeout string) (s v1beta1.DeletionSettings) {
		decodeInto(&s, []byte(`{"drain": "Evict", "drainTimeout": "`+timeout+`"}`))
		return s
	}
	stored := SpellingHash(map[string]string{"drain": "Evict", "drainTimeout": "15m0s"})
	for _, timeout := range []string{"15m", "900s", "0.25h", "15m0s"} {
		if s := settings(timeout); !Matches(stored, s) || Hash(s) != Hash(settings("15m0s")) || !Equal(s, settings("15m0s")) {
			t.Errorf("%s differs from 15m0s", timeout)
		}
	}
	if Matches(stored, settings("16m")) {
		t.Error("16m matches the hash of 15m")
	}
	var check v1beta1.MachineHealthCheckSpec
	if decodeInto(&check, []byte(`{"nodeStartupTimeout": "600s"}`)); !Equal(check, v1beta1.MachineHealthCheckSpec{}) {
		t.Error("600s is not taken for the default of 10m")
	}
}
