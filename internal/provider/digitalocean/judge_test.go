package digitalocean

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/judge"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

var openAPI = judge.FromOracles("digitalocean", func(directory string) cloudtest.Judge {
	operations := judge.OpenAPIFiles(filepath.Join(directory, "resources"), map[string]string{
		"POST /v2/droplets":                       "droplets/droplets_create.yml",
		"GET /v2/droplets":                        "droplets/droplets_list.yml",
		"GET /v2/droplets/{id}":                   "droplets/droplets_get.yml",
		"DELETE /v2/droplets/{id}":                "droplets/droplets_destroy.yml",
		"POST /v2/droplets/{id}/actions":          "droplets/dropletActions_post.yml",
		"GET /v2/actions/{id}":                    "actions/actions_get.yml",
		"GET /v2/sizes":                           "sizes/sizes_list.yml",
		"GET /v2/account/keys":                    "ssh_keys/sshKeys_list.yml",
		"POST /v2/account/keys":                   "ssh_keys/sshKeys_create.yml",
		"POST /v2/tags":                           "tags/tags_create.yml",
		"GET /v2/tags/{tag}":                      "tags/tags_get.yml",
		"DELETE /v2/tags/{tag}":                   "tags/tags_delete.yml",
		"POST /v2/tags/{tag}/resources":           "tags/tags_assign_resources.yml",
		"DELETE /v2/tags/{tag}/resources":         "tags/tags_unassign_resources.yml",
		"GET /v2/load_balancers/{id}":             "load_balancers/loadBalancers_get.yml",
		"POST /v2/load_balancers/{id}/droplets":   "load_balancers/loadBalancers_add_droplets.yml",
		"DELETE /v2/load_balancers/{id}/droplets": "load_balancers/loadBalancers_remove_droplets.yml",
	})
	// DigitalOcean's own SDK sends volumes as objects.
	judge.Amend(operations, "POST /v2/droplets", func(d *judge.Description) { d.Request = d.Request.Allow("volumes") })
	// The description has these behind a reference in a place where none is allowed.
	judge.Amend(operations, ".*/load_balancers/.*/droplets", func(d *judge.Description) { d.Request = d.Request.Allow("droplet_ids") })
	judge.Amend(operations, "GET /v2/load_balancers/.*", func(d *judge.Description) {
		d.Replies[http.StatusOK] = d.Replies[http.StatusOK].Allow("load_balancer.droplet_ids", "load_balancer.tag")
	})
	return judge.API(operations, "")
})

func TestTheJudge(t *testing.T) {
	judge.WantVerdicts(t, openAPI(), map[string]string{
		`POST /v2/droplets {"name": "a", "size": "s-1vcpu-1gb", "image": "debian-13-x64"}`: "",
		`POST /v2/droplets {"name": "a", "image": "debian-13-x64"}`:                        "missing property 'size'",
		`POST /v2/droplets/1/actions {"type": "restart"}`:                                  "value must be one of",
	})
}
