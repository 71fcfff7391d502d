package clouddirector

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// resume is what one step of Ensure tells the next: the task that it started and what that does, or
// why the VM is being given up.
type resume struct{ task, doing, failure string }

func (r resume) String() string { return r.task + "|" + r.doing + "|" + r.failure }

func parseResume(token string) (r resume) {
	var rest string
	r.task, rest, _ = strings.Cut(token, "|")
	r.doing, r.failure, _ = strings.Cut(rest, "|")
	return r
}

func (r resume) wait() cloud.Progress { return cloud.Wait(pollInterval, r.String()) }

// Ensure implements cloud.Cloud. A VM takes several tasks, and each step tells from the VM itself which is next.
func (o *organization) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	last := parseResume(ref.Resume)
	if last.task != "" {
		var started task
		if err := o.read(ctx, pathOf("task", last.task), &started); err != nil {
			return cloud.Progress{}, fmt.Errorf("%s: reading the task: %w", last.doing, err)
		}
		if started.running() {
			return last.wait(), nil
		}
		if started.Status != "success" {
			last = resume{failure: started.failure()}
		}
	}
	vm, unsettled, err := o.find(ctx, ref)
	switch {
	case err != nil:
		return cloud.Progress{}, err
	case vm != nil && vm.Status == statusOn:
		return cloud.Progress{Done: true, Instance: vm.instance()}, nil
	case unsettled, vm != nil && vm.busy():
		return last.wait(), nil
	case vm != nil && last.failure != "":
		return last.wait(), o.dismantle(ctx, vm)
	case vm != nil:
		return o.complete(ctx, ref, boot, vm, last)
	case last.failure != "":
		return cloud.Progress{}, restapi.BuildFailure(last.failure, capacityRules)
	case ref.Observed != nil:
		return cloud.Progress{}, cloud.Errorf(cloud.Gone, "VM %s was deleted before it was complete", ref.Name)
	}
	return o.add(ctx, ref)
}

// complete starts the next task that a VM needs.
func (o *organization) complete(ctx context.Context, ref cloud.Ref, boot cloud.Boot, vm *vm, last resume) (cloud.Progress, error) {
	if vm.Status == statusFailed || vm.Status == statusUnresolved {
		return resume{failure: "the copy of the template was left unfinished"}.wait(), nil
	}
	next, err := o.nextChange(ctx, ref, boot, vm)
	if err != nil {
		return cloud.Progress{}, err
	}
	if next.doing == last.doing {
		return resume{failure: next.doing + " had no effect"}.wait(), nil
	}
	var started resume
	started.task, err = o.start(ctx, next)
	if kind := cloud.KindOf(err); kind == cloud.NoCapacity || kind == cloud.Quota {
		return resume{failure: err.Error()}.wait(), nil
	}
	if started.task != "" {
		started.doing = next.doing
	}
	progress := started.wait()
	progress.Instance = vm.instance()
	return progress, err
}

type recomposition struct {
	XMLName xml.Name `xml:"RecomposeVAppParams"`
	namespaces
	// Name and Description are the vApp's, which would otherwise lose them.
	Name        string      `xml:"name,attr"`
	Description string      `xml:"Description"`
	Item        sourcedItem `xml:"SourcedItem"`
	AcceptEULAs bool        `xml:"AllEULAsAccepted"`
}

type sourcedItem struct {
	Source        reference `xml:"Source"`
	Name          string    `xml:"VmGeneralParams>Name"`
	Description   string    `xml:"VmGeneralParams>Description"`
	Customization struct {
		Info         string `xml:"ovf:Info"`
		Enabled      bool   `xml:"Enabled"`
		SetPassword  bool   `xml:"AdminPasswordEnabled"`
		ComputerName string `xml:"ComputerName"`
	} `xml:"InstantiationParams>GuestCustomizationSection"`
	Networks struct {
		Info        string       `xml:"ovf:Info"`
		Primary     int          `xml:"PrimaryNetworkConnectionIndex"`
		Connections []connection `xml:"NetworkConnection"`
	} `xml:"InstantiationParams>NetworkConnectionSection"`
	StorageProfile *reference     `xml:"StorageProfile"`
	Policies       *computePolicy `xml:"ComputePolicy"`
}

type computePolicy struct {
	Placement *reference `xml:"VmPlacementPolicy"`
	Sizing    *reference `xml:"VmSizingPolicy"`
}

type connection struct {
	Network   string `xml:"network,attr"`
	Index     int    `xml:"NetworkConnectionIndex"`
	Address   string `xml:"IpAddress,omitempty"`
	Connected bool   `xml:"IsConnected"`
	Mode      string `xml:"IpAddressAllocationMode"`
	Type      string `xml:"NetworkAdapterType"`
}

// add copies the template into the vApp, which takes one such change at a time.
func (o *organization) add(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	spec := ref.Config.CloudDirector
	vApp, err := o.vApp(ctx, spec)
	if err != nil || vApp.Busy {
		return resume{}.wait(), err
	}
	item, err := o.resolve(ctx, spec, vApp)
	if err != nil {
		return cloud.Progress{}, err
	}
	if item.Description, err = lifecycle.Marked("", ref.Identity, maxDescription); err != nil {
		return cloud.Progress{}, err
	}
	item.Name, item.Customization.ComputerName = ref.Name, ref.Name
	for i, network := range spec.Networks {
		mode := "DHCP"
		if network.IPAllocationMode == v1beta1.CloudDirectorPool {
			mode = "POOL"
		}
		item.Networks.Connections = append(item.Networks.Connections, connection{Network: network.Name, Index: i, Connected: true, Mode: mode, Type: "VMXNET3"})
	}
	// Only customisation tells the guest an address from a pool.
	item.Customization.Enabled = slices.ContainsFunc(item.Networks.Connections, func(c connection) bool { return c.Mode == "POOL" })

	const doing = "adding the VM to its vApp"
	started, err := o.start(ctx, change{
		doing, http.MethodPost, pathOf("vApp", vApp.HREF) + "/action/recomposeVApp", "recomposeVAppParams",
		recomposition{namespaces: declared, Name: vApp.Name, Description: vApp.Description, Item: item, AcceptEULAs: true},
	})
	return resume{task: started, doing: doing}.wait(), err
}
