package kubevirt

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/judge"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

// oldestRelease judges by the VirtualMachine with every field that KubeVirt 1.0 published for its round-trip tests.
// The API server that the tests run judges all else.
var oldestRelease = sync.OnceValue(func() cloudtest.Judge {
	var example any
	judge.Read(judge.InModule("kubevirt.io/api", "apitesting/testdata/release-1.0/kubevirt.io.v1.VirtualMachine.json"), &example)
	// The keys of these maps are the user's.
	vm := judge.Infer(example).Allow("metadata", "spec.template.metadata", "spec.template.spec.nodeSelector", "spec.dataVolumeTemplates.metadata",
		"spec.dataVolumeTemplates.spec.storage.resources.requests", "spec.template.spec.topologySpreadConstraints.labelSelector")
	create := judge.API([]judge.Operation{{Method: http.MethodPost, Path: "/virtualmachines", Describe: func() judge.Description {
		return judge.Description{Request: vm, Replies: map[int]*judge.Schema{http.StatusCreated: vm}}
	}}}, "")
	return func(e cloudtest.Exchange) error {
		if e.Method == http.MethodPost && strings.HasSuffix(e.URL.Path, "/virtualmachines") {
			return create(e)
		}
		return nil
	}
})

func TestTheJudge(t *testing.T) {
	const create = "POST /apis/kubevirt.io/v1/namespaces/a/virtualmachines "
	judge.WantVerdicts(t, oldestRelease(), map[string]string{
		create + `{"spec": {"runStrategy": "Always"}}`:              "",
		create + `{"spec": {"updateVolumesStrategy": "Migration"}}`: "'updateVolumesStrategy' not allowed",
	})
}
