package hetzner

import (
	"path/filepath"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/judge"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

var openAPI = judge.FromOracles("hetzner", func(directory string) cloudtest.Judge {
	operations := judge.OpenAPI(filepath.Join(directory, "hcloud.json"))
	// The description allows only text, and Hetzner's own SDK sends IDs as numbers.
	judge.Amend(operations, "POST /servers", func(d *judge.Description) { d.Request = d.Request.Allow("ssh_keys", "image") })
	return judge.API(operations, "")
})

func TestTheJudge(t *testing.T) {
	judge.WantVerdicts(t, openAPI(), map[string]string{
		`POST /v1/servers {"name": "a", "server_type": "cx22", "image": "debian-13"}`:                 "",
		`POST /v1/servers {"name": "a", "server_type": "cx22", "image": "debian-13", "userdata": ""}`: "'userdata' not allowed",
		`GET /v1/servers?labels=a`: "no parameter labels",
	})
}
