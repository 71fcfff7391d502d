package kubevirt

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	virt "kubevirt.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestAnotherMachinesDiskIsNeitherClonedNorMounted(t *testing.T) {
	const size = "kubeVirt: {cpus: 1, memory: 1Gi, rootDisk: {size: 1Gi}, "
	identity := cloud.Identity{Installation: "i", Key: "k"}
	theirs := manifest(cloud.Ref{Identity: identity, Name: "theirs"}, providertest.Config(t, size+"}").KubeVirt, cloud.CloudInit)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(virt.VirtualMachineList{Items: []virt.VirtualMachine{*theirs}})
	}))
	defer server.Close()
	i := &infra{&restapi.API{HTTP: server.Client(), Base: server.URL, Explain: explain}, "infra"}

	for fields, allowed := range map[string]bool{
		`image: "pvc://infra/ubuntu"`:                                                          true,
		`image: "pvc://images/theirs-disk0"`:                                                   true,
		`image: "pvc://infra/theirs-disk0"`:                                                    false,
		`annotations: {hooks.kubevirt.io/hookSidecars: '[{"image": "hook"}]'}`:                 true,
		`annotations: {hooks.kubevirt.io/hookSidecars: '[{"pvc": {"name": "theirs-disk0"}}]'}`: false,
	} {
		_, err := i.createVM(t.Context(), cloud.Ref{Name: "copier"}, providertest.Config(t, size+fields+"}").KubeVirt, cloud.Boot{})
		if (err == nil) != allowed || (err != nil && cloud.KindOf(err) != cloud.InvalidConfig) {
			t.Errorf("with %s: %v", fields, err)
		}
	}
}
