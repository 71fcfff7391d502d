package azure

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	pinnedcompute "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v6"
	pinnednetwork "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v6"

	"github.com/remuda-io/remuda/internal/provider/internal/judge"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

// pinned has a model for each type of resource, from the release of Azure's SDK that was generated for the API version
// that the provider asks for. The SDK that the provider uses is newer, and knows fields which that version lacks.
var pinned = map[string]struct {
	version    string
	item, list func() any
}{
	"virtualmachines":   {"2024-11-01", model[pinnedcompute.VirtualMachine], model[pinnedcompute.VirtualMachineListResult]},
	"availabilitysets":  {"2024-11-01", model[pinnedcompute.AvailabilitySet], model[pinnedcompute.AvailabilitySetListResult]},
	"disks":             {"2024-03-02", model[pinnedcompute.Disk], model[pinnedcompute.DiskList]},
	"networkinterfaces": {"2024-05-01", model[pinnednetwork.Interface], model[pinnednetwork.InterfaceListResult]},
	"publicipaddresses": {"2024-05-01", model[pinnednetwork.PublicIPAddress], model[pinnednetwork.PublicIPAddressListResult]},
	"loadbalancers":     {"2024-05-01", model[pinnednetwork.LoadBalancer], model[pinnednetwork.LoadBalancerListResult]},
}

func model[T any]() any { return new(T) }

var resourcePath = regexp.MustCompile(`/providers/microsoft\.(?:compute|network)/(\w+)(/[^/]+)?$`)

// pinnedModels judges the reads and writes of those resources. A field that a model drops is one that it does not know.
func pinnedModels(e cloudtest.Exchange) error {
	match := resourcePath.FindStringSubmatch(strings.ToLower(e.URL.Path))
	if match == nil || pinned[match[1]].item == nil {
		return nil
	}
	resource := pinned[match[1]]
	if version := e.URL.Query().Get("api-version"); version != resource.version {
		return fmt.Errorf("the version is %s, and the judge's %s", version, resource.version)
	}
	err := survives(e.Request, resource.item())
	switch {
	case err != nil || e.Status >= http.StatusMultipleChoices:
		return err
	case match[2] == "":
		return survives(e.Reply, resource.list())
	}
	return survives(e.Reply, resource.item())
}

func survives(body []byte, model any) error {
	if len(body) == 0 {
		return nil
	}
	var sent, kept any
	if err := errors.Join(json.Unmarshal(body, &sent), json.Unmarshal(body, model)); err != nil {
		return err
	}
	encoded, err := json.Marshal(model)
	if err := errors.Join(err, json.Unmarshal(encoded, &kept)); err != nil {
		return err
	}
	return dropped("", sent, kept)
}

func dropped(path string, sent, kept any) (err error) {
	switch sent := sent.(type) {
	case nil:
	case map[string]any:
		fields, _ := kept.(map[string]any)
		for name, field := range sent {
			err = errors.Join(err, dropped(path+"."+name, field, fields[name]))
		}
	case []any:
		items, _ := kept.([]any)
		for i, item := range sent {
			err = errors.Join(err, dropped(path, item, append(items, nil)[min(i, len(items))]))
		}
	default:
		if kept == nil {
			return fmt.Errorf("the API has no %s", path)
		}
	}
	return err
}

func TestTheJudge(t *testing.T) {
	const put = "PUT /providers/Microsoft.Compute/virtualMachines/a?api-version="
	judge.WantVerdicts(t, pinnedModels, map[string]string{
		put + `2024-11-01 {"properties": {"priority": "Spot"}}`:                                 "",
		put + `2024-11-01 {"properties": {"storageProfile": {"osDisk": {"diskSize": 64}}}}`:     "no .properties.storageProfile.osDisk.diskSize",
		put + `2024-11-01 {"properties": {"storageProfile": {"osDisk": {"diskSizeGB": "64"}}}}`: "cannot unmarshal",
		put + `2026-04-01 {}`: "the version is",
	})
}
