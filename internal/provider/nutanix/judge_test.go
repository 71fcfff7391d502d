package nutanix

import (
	"net/http"
	"regexp"
	"sync"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/judge"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

var (
	// readableID stands for a UUID in the fake.
	readableID = regexp.MustCompile(`"uuid":"[a-z]+-\d"`)
	someUUID   = []byte(`"uuid":"00000000-0000-4000-8000-000000000000"`)
)

var swagger = sync.OnceValue(func() cloudtest.Judge {
	operations := judge.OpenAPI(judge.InModule("github.com/nutanix-cloud-native/prism-go-client", "v3/swagger.json"))
	// The recordings in the same module have execution_context, and its types take any details.
	judge.Amend(operations, `\w+ /vms.*`, func(d *judge.Description) {
		prefix := ""
		if d.Replies[http.StatusOK] != nil && d.Replies[http.StatusOK].Properties["entities"] != nil {
			prefix = "entities."
		}
		for status, reply := range d.Replies {
			d.Replies[status] = reply.Allow(prefix+"status.execution_context", prefix+"status.message_list.details")
		}
	})
	api := judge.API(operations, "")
	return func(e cloudtest.Exchange) error {
		e.Request, e.Reply = readableID.ReplaceAll(e.Request, someUUID), readableID.ReplaceAll(e.Reply, someUUID)
		return api(e)
	}
})

func TestTheJudge(t *testing.T) {
	judge.WantVerdicts(t, swagger(), map[string]string{
		`POST /api/nutanix/v3/vms {"metadata": {"kind": "vm"}, "spec": {"name": "a", "resources": {"num_sockets": 2}}}`: "",
		`POST /api/nutanix/v3/vms {"metadata": {"kind": "vm"}, "spec": {"name": "a", "resources": {"sockets": 2}}}`:     "'sockets' not allowed",
		`GET /api/nutanix/v3/vms`: "no such operation",
	})
}
