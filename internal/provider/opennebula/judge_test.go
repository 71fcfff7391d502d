package opennebula

import (
	"encoding/xml"
	"html"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/judge"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

// xsd judges the documents inside the XML-RPC calls by OpenNebula's XML Schemas.
var xsd = judge.FromOracles("opennebula", func(directory string) cloudtest.Judge {
	schemas := map[string]*judge.Schema{}
	for _, name := range []string{"VM", "VM_POOL", "IMAGE", "VNET"} {
		var file judge.Element
		judge.Read(filepath.Join(directory, strings.ToLower(name)+".xsd"), &file)
		schemas[name] = judge.XSD(file.Children[slices.IndexFunc(file.Children, func(e judge.Element) bool { return e.Attribute("name") == name })])
	}
	for _, name := range []string{"IMAGE", "VNET"} {
		schemas[name+"_POOL"] = &judge.Schema{Properties: map[string]*judge.Schema{name: {Items: schemas[name]}}}
	}
	// What a template has beyond these becomes a user's attribute, and does nothing. The schema omits CPU_MODEL, which
	// the reference of VM templates has.
	template := schemas["VM"].Properties["TEMPLATE"].Items.Allow("NAME", "CPU_MODEL")
	return func(e cloudtest.Exchange) error {
		for _, document := range documentsIn(e.Request) {
			document.Children = slices.DeleteFunc(document.Children, func(e judge.Element) bool {
				return strings.HasPrefix(e.XMLName.Local, "REMUDA_") || strings.HasPrefix(e.XMLName.Local, "SCHED_")
			})
			if err := template.CheckRequest(document.Value()); err != nil {
				return err
			}
		}
		for _, document := range documentsIn(e.Reply) {
			if err := schemas[document.XMLName.Local].CheckReply(document.Value()); err != nil {
				return err
			}
		}
		return nil
	}
})

// documentsIn returns the strings of a call or reply that are XML themselves.
func documentsIn(body []byte) (documents []judge.Element) {
	var visit func(judge.Element)
	visit = func(e judge.Element) {
		if inner := (judge.Element{}); strings.HasPrefix(e.Text, "<") && xml.Unmarshal([]byte(e.Text), &inner) == nil {
			documents = append(documents, inner)
		}
		for _, child := range e.Children {
			visit(child)
		}
	}
	if root := (judge.Element{}); xml.Unmarshal(body, &root) == nil {
		visit(root)
	}
	return documents
}

func TestTheJudge(t *testing.T) {
	allocate := func(template string) string {
		return "POST /RPC2 <methodCall><string>" + html.EscapeString("<TEMPLATE>"+template+"</TEMPLATE>") + "</string></methodCall>"
	}
	judge.WantVerdicts(t, xsd(), map[string]string{allocate("<VCPU>2</VCPU>"): "", allocate("<VCPUS>2</VCPUS>"): "'VCPUS' not allowed"})
}
