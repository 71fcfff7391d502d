package kubevirt

import (
	"net/http"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestTheJudgeAPIServer(t *testing.T) {
	remuda := *startAPIServer(t).admin
	remuda.Header = http.Header{"Authorization": {"Bearer " + remudaToken}}
	spec := providertest.Config(t, `kubeVirt: {instancetype: {name: u1.large}, image: "datasource://images/ubuntu", rootDisk: {size: 20Gi}}`).KubeVirt
	right := manifest(cloud.Ref{Name: "worker", Identity: cloud.Identity{Installation: "i", Key: "k"}}, spec, cloud.CloudInit)
	wrong := right.DeepCopy()
	wrong.Labels[cloud.TagMachine] = "team-a/worker"

	path := pathIn(virtAPI, "default", "virtualmachines", "")
	if err := remuda.JSON(t.Context(), http.MethodPost, path, wrong, nil); !restapi.IsStatus(err, http.StatusUnprocessableEntity) || !strings.Contains(err.Error(), "metadata.labels") {
		t.Errorf("a label with a slash in its value: %v", err)
	}
	check(t, remuda.JSON(t.Context(), http.MethodPost, path, right, nil))
}
