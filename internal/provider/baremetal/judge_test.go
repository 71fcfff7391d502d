package baremetal

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/judge"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

// recordings judges by what a Dell and a Supermicro controller say of their systems and drives, and of the values
// that they allow.
var recordings = judge.FromOracles("redfish", func(directory string) cloudtest.Judge {
	infer := func(files ...string) (schema *judge.Schema) {
		for _, file := range files {
			var example any
			judge.Read(filepath.Join(directory, file), &example)
			schema = judge.Merge(schema, withAllowableValues(judge.Infer(example), example))
		}
		return schema
	}
	system, drive := infer("dell/system.embedded.1.json", "smc_1.14.0_systems_1.json"), infer("dell/virtualmedia_1.json")
	action := func(of *judge.Schema, name string) *judge.Schema {
		return of.Properties["Actions"].Properties["#"+name]
	}
	get := func(path string, reply *judge.Schema) judge.Operation {
		return judge.Operation{Method: http.MethodGet, Path: path, Describe: func() judge.Description {
			return judge.Description{Replies: map[int]*judge.Schema{http.StatusOK: reply}}
		}}
	}
	write := func(method, path string, request *judge.Schema) judge.Operation {
		return judge.Operation{Method: method, Path: path, Describe: func() judge.Description {
			return judge.Description{Request: request, Replies: map[int]*judge.Schema{0: nil}}
		}}
	}
	return judge.API([]judge.Operation{
		get("/redfish/v1", infer("dell/serviceroot.json")), get("/Systems", infer("dell/systems.json")), get("/Systems/{id}", system),
		get("/Managers/{id}", infer("dell/manager.idrac.embedded.1.json", "managers_1.json")),
		get("/VirtualMedia", infer("dell/virtualmedia_collection.json")), get("/VirtualMedia/{id}", drive),
		write(http.MethodPatch, "/Systems/{id}", system), write(http.MethodPatch, "/VirtualMedia/{id}", drive),
		write(http.MethodPost, "/ComputerSystem.Reset", action(system, "ComputerSystem.Reset")),
		write(http.MethodPost, "/VirtualMedia.InsertMedia", action(drive, "VirtualMedia.InsertMedia").Allow("Image")),
		write(http.MethodPost, "/VirtualMedia.EjectMedia", action(drive, "VirtualMedia.EjectMedia")),
	}, "/seeds/.*")
})

func withAllowableValues(schema *judge.Schema, example any) *judge.Schema {
	fields, _ := example.(map[string]any)
	for name, field := range fields {
		if property, annotates := strings.CutSuffix(name, "@Redfish.AllowableValues"); annotates {
			schema.Properties[property] = &judge.Schema{Enum: field.([]any)}
		} else {
			withAllowableValues(schema.Properties[name], field)
		}
	}
	return schema
}

func TestTheJudge(t *testing.T) {
	const reset = "POST /redfish/v1/Systems/1/Actions/ComputerSystem.Reset "
	judge.WantVerdicts(t, recordings(), map[string]string{
		reset + `{"ResetType": "ForceOff"}`:                                         "",
		reset + `{"ResetType": "Off"}`:                                              "value must be one of",
		`PATCH /redfish/v1/Systems/1 {"Boot": {"BootSourceOverrideTarget": "Dvd"}}`: "value must be one of",
	})
}
