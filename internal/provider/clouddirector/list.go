package clouddirector

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// The statuses of a VM, which the query service gives by name.
const statusFailed, statusUnresolved, statusSuspended, statusOn, statusOff = -1, 0, 3, 4, 8

var (
	statusNames = map[int]string{statusUnresolved: "UNRESOLVED", statusSuspended: "SUSPENDED", statusOn: "POWERED_ON", statusOff: "POWERED_OFF"}
	states      = map[string]v1beta1.InstanceState{
		"UNRESOLVED": v1beta1.InstanceStarting, "POWERED_ON": v1beta1.InstanceRunning,
		"POWERED_OFF": v1beta1.InstanceStopped, "PARTIALLY_POWERED_OFF": v1beta1.InstanceStopped, "SUSPENDED": v1beta1.InstanceStopped,
	}
	notTemplate = equal("isVAppTemplate", "false")
	idOf        = lifecycle.IDAfter(providerIDPrefix+vmURNPrefix, func(id string) bool { return uuid.Validate(id) == nil })
)

// List implements cloud.Cloud.
func (o *organization) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	records, err := o.vmRecords(ctx)
	if err == nil {
		err = o.describe(ctx, records)
	}
	if err != nil {
		return nil, err
	}
	var servers []lifecycle.Server[record]
	for _, r := range records {
		servers = append(servers, lifecycle.Server[record]{Instance: *r.instance()})
	}
	return lifecycle.Instances(servers, filter), nil
}

func (o *organization) vmRecords(ctx context.Context, conditions ...string) ([]record, error) {
	records, err := o.query(ctx, "vm", append(conditions, notTemplate)...)
	return slices.DeleteFunc(records, func(r record) bool { return r.Deleted }), err
}

func (r record) id() string { return strings.TrimPrefix(path.Base(r.HREF), "vm-") }

func (r record) beingCopied() bool { return r.Busy && states[r.Status] == v1beta1.InstanceStarting }

func (r record) instance() *cloud.Instance {
	id := r.id()
	return &cloud.Instance{
		Identity: lifecycle.MarkOf(r.Description), ID: id, ProviderID: providerIDPrefix + vmURNPrefix + id, Name: r.Name,
		State: cmp.Or(states[r.Status], v1beta1.InstanceUnknown), Addresses: lifecycle.Addresses([]string{r.Address}, nil),
	}
}

type vm struct {
	XMLName     xml.Name `xml:"Vm"`
	HREF        string   `xml:"href,attr"`
	Name        string   `xml:"name,attr"`
	Status      int      `xml:"status,attr"`
	Deployed    bool     `xml:"deployed,attr"`
	Description string   `xml:"Description"`
	Tasks       []task   `xml:"Tasks>Task"`

	Primary    int          `xml:"NetworkConnectionSection>PrimaryNetworkConnectionIndex"`
	Adapters   []connection `xml:"NetworkConnectionSection>NetworkConnection"`
	Properties []struct {
		Key   string `xml:"key,attr"`
		Value struct {
			Text string `xml:"value,attr"`
		} `xml:"Value"`
	} `xml:"ProductSection>Property"`
	Hardware hardware `xml:"VmSpecSection"`
}

func (v *vm) path() string { return pathOf("vApp", v.HREF) }

func (v *vm) busy() bool { return slices.ContainsFunc(v.Tasks, task.running) }

func (v *vm) belongsTo(ref cloud.Ref) bool { return ref.Owns(lifecycle.MarkOf(v.Description).Tags()) }

// instance gives just what a List call would, whose only address is the primary adapter's.
func (v *vm) instance() *cloud.Instance {
	r := record{HREF: v.HREF, Name: v.Name, Description: v.Description, Status: statusNames[v.Status]}
	for _, adapter := range v.Adapters {
		if adapter.Index == v.Primary {
			r.Address = adapter.Address
		}
	}
	return r.instance()
}

// get returns a VM, whoever owns it, or nil.
func (o *organization) get(ctx context.Context, id string) (*vm, error) {
	if id == "" {
		return nil, nil
	}
	var found vm
	err := o.read(ctx, pathOf("vApp", "vm-"+id), &found)
	if err == nil {
		if !o.descriptions.inRecords.Load() {
			o.descriptions.note(id, &found)
		}
		return &found, nil
	}
	// Cloud Director gives one answer for a VM that is gone and for a right that is missing.
	if restapi.IsStatus(err, http.StatusForbidden) || restapi.NotFound(err) {
		if records, err := o.vmRecords(ctx, equal("id", vmURNPrefix+id)); err != nil || len(records) == 0 {
			return nil, err
		}
	}
	return nil, fmt.Errorf("reading VM %s: %w", id, err)
}

// find returns the Ref's VM, or nil. unsettled is true while one of its name is being copied from a
// template, and so may not show its mark yet.
func (o *organization) find(ctx context.Context, ref cloud.Ref) (found *vm, unsettled bool, err error) {
	id := idOf(ref.ProviderID)
	if ref.ProviderID == "" {
		records, err := o.vmRecords(ctx, equal("name", ref.Name))
		if err != nil {
			return nil, false, err
		}
		lacking := o.descriptions.lacking(records)
		for _, r := range records {
			if lacking {
				if err := o.readDescription(ctx, &r); err != nil {
					return nil, false, err
				}
			}
			if instance := r.instance(); ref.Owns(instance.Tags()) {
				id = instance.ID
			} else if r.beingCopied() {
				unsettled = true
			}
		}
		if id == "" && ref.Observed != nil {
			id = ref.Observed.ID
		}
	}
	if found, err = o.get(ctx, id); found == nil || !found.belongsTo(ref) {
		return nil, unsettled, err
	}
	return found, false, nil
}
