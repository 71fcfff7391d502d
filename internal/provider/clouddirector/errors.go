package clouddirector

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"regexp"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

var capacityRules = []restapi.Rule{
	// vmware/cloud-director-named-disk-csi-driver, tests/utils/disk_util.go
	{Kind: cloud.Quota, Phrases: []string{"will exceed the vdc's"}},
}

// fault is the body of an error reply, and the error of a task.
type fault struct {
	Code    string `xml:"minorErrorCode,attr" json:"minorErrorCode"`
	Message string `xml:"message,attr" json:"message"`
}

// requestID would make each repeat of an error look new.
var requestID = regexp.MustCompile(`\[ [-0-9a-f]+ \] `)

func (f fault) String() string { return f.Code + ": " + requestID.ReplaceAllString(f.Message, "") }

func explain(body []byte) string {
	var f fault
	if xml.Unmarshal(body, &f) != nil && json.Unmarshal(body, &f) != nil || f.Code == "" {
		return ""
	}
	return f.String()
}

// isBusy goes by the code, or by the words that vmware/go-vcloud-director matches in govcd/edgegateway.go.
func isBusy(message string) bool { return restapi.ContainsAny(message, "busy_entity", "is busy") }

type task struct {
	XMLName xml.Name `xml:"Task"`
	HREF    string   `xml:"href,attr"`
	Status  string   `xml:"status,attr"`
	Error   fault    `xml:"Error"`
}

func (t task) running() bool {
	return t.Status == "queued" || t.Status == "preRunning" || t.Status == "running"
}

// failure returns why a task ended badly, or "". One that only met a busy vApp did nothing, and can be repeated.
func (t task) failure() string {
	if t.running() || t.Status == "success" || isBusy(t.Error.String()) {
		return ""
	}
	return fault{cmp.Or(t.Error.Code, t.Status), t.Error.Message}.String()
}
