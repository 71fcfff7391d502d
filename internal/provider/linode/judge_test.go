package linode

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/judge"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

var numbers = regexp.MustCompile(`/\d+`)

// recordings judges by the exchanges with the live service that linodego's tests have recorded.
var recordings = judge.FromOracles("linode", func(directory string) cloudtest.Judge {
	files, _ := filepath.Glob(filepath.Join(directory, "*.yaml")) // the pattern is well-formed
	described := map[[2]string]*judge.Description{}
	infer := func(body string) *judge.Schema {
		var example any
		if json.Unmarshal([]byte(body), &example) != nil {
			return nil
		}
		return judge.Infer(example)
	}
	for _, file := range files {
		var cassette struct {
			Interactions []struct {
				Request  struct{ Body, URL, Method string }
				Response struct {
					Body string
					Code int
				}
			}
		}
		judge.Read(file, &cassette)
		for _, recorded := range cassette.Interactions {
			_, path, _ := strings.Cut(recorded.Request.URL, "/v4beta")
			path, _, _ = strings.Cut(path, "?")
			route := [2]string{recorded.Request.Method, numbers.ReplaceAllString(path, "/{id}")}
			d := cmp.Or(described[route], &judge.Description{Replies: map[int]*judge.Schema{}})
			d.Request = judge.Merge(d.Request, infer(recorded.Request.Body))
			d.Replies[recorded.Response.Code] = judge.Merge(d.Replies[recorded.Response.Code], infer(recorded.Response.Body))
			described[route] = d
		}
	}
	for route, fields := range unrecordedFields {
		described[route].Request = described[route].Request.Allow(fields...)
	}
	var operations []judge.Operation
	for route, d := range described {
		operations = append(operations, judge.Operation{Method: route[0], Path: route[1], Describe: func() judge.Description { return *d }})
	}
	recorded := judge.API(operations, "")
	return func(e cloudtest.Exchange) error {
		if unrecordedCalls.MatchString(e.Method + " " + e.URL.Path) {
			return nil
		}
		return recorded(e)
	}
})

// What no recording has goes unjudged.
var (
	unrecordedCalls  = regexp.MustCompile(`/v4/(tags|images|regions|vpcs|linode/types)/|/(re)?boot$|GET .*/nodes$|PUT .*/nodes/`)
	unrecordedFields = map[[2]string][]string{
		{"POST", "/linode/instances"}: {
			"tags", "swap_size", "private_ip", "placement_group", "authorized_keys", "disk_encryption", "backups_enabled", "interfaces",
		},
		{"PUT", "/linode/instances/{id}"}: {"tags"},
	}
)

func TestTheJudge(t *testing.T) {
	judge.WantVerdicts(t, recordings(), map[string]string{
		`POST /v4/linode/instances {"region": "us-sea", "metadata": {"user_data": "a"}}`: "",
		`POST /v4/linode/instances {"region": "us-sea", "metadata": {"userdata": "a"}}`:  "'userdata' not allowed",
		`POST /v4/linode/instances {"region": "us-sea", "firewall_id": "3"}`:             "want number",
	})
}
