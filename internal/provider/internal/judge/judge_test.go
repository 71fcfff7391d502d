package judge

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const description = `
paths:
  /servers/{id}:
    put:
      parameters: [{name: force, in: query}]
      requestBody: {content: {application/json: {schema: {$ref: "#/server"}}}}
      responses: {"202": {content: {application/json: {schema: {$ref: "#/server"}}}}}
named: {required: [name], properties: {name: {type: string, maxLength: 5}}}
server:
  allOf: [{$ref: "#/named"}, {properties: {parent: {$ref: "#/server"}, labels: {additionalProperties: {type: string}}}}]
  oneOf: [{properties: {size: {enum: [small]}}}, {properties: {cpus: {type: integer}}}]
`

func described(t *testing.T) cloudtest.Judge {
	file := filepath.Join(t.TempDir(), "api.yaml")
	if err := os.WriteFile(file, []byte(description), 0o600); err != nil {
		t.Fatal(err)
	}
	return API(OpenAPI(file), "/login")
}

func TestRequests(t *testing.T) {
	WantVerdicts(t, described(t), map[string]string{
		`PUT /v1/servers/1?force=1 {"name": "a", "size": "small", "cpus": null, "labels": {"a": "b"}, "parent": {}}`: "",
		`POST /login`:                                              "",
		`POST /v1/servers/1`:                                       "no such operation",
		`PUT /servers/1?hard`:                                      "no parameter hard",
		`PUT /servers/1 {}`:                                        "missing property 'name'",
		`PUT /servers/1 {"name": "toolong"}`:                       "maxLength",
		`PUT /servers/1 {"name": "a", "colour": 1}`:                "'colour' not allowed",
		`PUT /servers/1 {"name": "a", "size": "small", "cpus": 1}`: "not allowed",
		`PUT /servers/1 {"name": "a", "labels": {"a": 1}}`:         "want string",
	})
}

func TestAReplyMayBeSparseButNotWrong(t *testing.T) {
	judge := described(t)
	for _, c := range []struct {
		status      int
		reply, want string
	}{
		{http.StatusAccepted, `{"size": "", "cpus": 2}`, "<nil>"},
		{http.StatusAccepted, `{"size": "huge"}`, "value must be 'small'"},
		{http.StatusAccepted, `{"invented": true}`, "'invented' not allowed"},
		{http.StatusOK, `{}`, "status 200"},
	} {
		err := judge(cloudtest.Exchange{Method: http.MethodPut, URL: &url.URL{Path: "/servers/1"}, Request: []byte(`{"name": "a"}`), Status: c.status, Reply: []byte(c.reply)})
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.reply, err, c.want)
		}
	}
}
