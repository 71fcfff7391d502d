package opennebula

import (
	"encoding/xml"
	"strconv"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// The states of a VM.
const (
	stateInit, statePending, stateHold, stateActive, stateStopped, stateSuspended, stateDone = 0, 1, 2, 3, 4, 5, 6
	statePowerOff, stateUndeployed, stateCloning, stateCloningFailure                        = 8, 9, 10, 11
)

// The states of its life cycle, while it is active.
const (
	lcmInit, lcmProlog, lcmBoot, lcmRunning, lcmPrologResume, lcmEpilog, lcmShutdown, lcmUnknown = 0, 1, 2, 3, 9, 11, 12, 16
	lcmBootUnknown, lcmBootPowerOff, lcmBootSuspended, lcmBootStopped, lcmCleanupDelete          = 19, 20, 21, 22, 23
	lcmPrologUndeploy, lcmBootUndeploy, lcmBootFailure, lcmPrologFailure                         = 31, 32, 36, 39
)

// lcmFailures are the states in which a driver has failed, and the VM waits for an operator.
var lcmFailures = map[int]bool{37: true, 38: true, 40: true, 41: true, 42: true, 44: true, 46: true, 47: true, 48: true, 49: true, 50: true, 61: true}

// schedulingTimeout outlasts a scheduler that has only reached its limit of VMs for one round.
const schedulingTimeout = 2 * time.Minute

// mark is an identity, as attributes of a VM.
type mark struct {
	Installation string `xml:"REMUDA_INSTALLATION"`
	Key          string `xml:"REMUDA_KEY"`
	Namespace    string `xml:"REMUDA_NAMESPACE,omitempty"`
	Machine      string `xml:"REMUDA_MACHINE,omitempty"`
	Owner        string `xml:"REMUDA_OWNER,omitempty"`
}

type vm struct {
	XMLName  xml.Name `xml:"VM"`
	ID       int      `xml:"ID"`
	Name     string   `xml:"NAME"`
	State    int      `xml:"STATE"`
	LCMState int      `xml:"LCM_STATE"`
	Created  int64    `xml:"STIME"`

	IPv4       []string `xml:"TEMPLATE>NIC>IP"`
	IPv6       []string `xml:"TEMPLATE>NIC>IP6"`
	IPv6Global []string `xml:"TEMPLATE>NIC>IP6_GLOBAL"`
	IPv6Local  []string `xml:"TEMPLATE>NIC>IP6_ULA"`
	External   []string `xml:"TEMPLATE>NIC>EXTERNAL_IP"`

	Attributes struct {
		mark
		SchedulerMessage string `xml:"SCHED_MESSAGE"`
		Error            string `xml:"ERROR"`
	} `xml:"USER_TEMPLATE"`
}

func (v vm) server() server {
	id := strconv.Itoa(v.ID)
	var internal []string
	for _, addresses := range [][]string{v.IPv4, v.IPv6, v.IPv6Global, v.IPv6Local} {
		internal = append(internal, addresses...)
	}
	s := server{Native: v, Instance: cloud.Instance{
		Identity: cloud.Identity(v.Attributes.mark), ID: id, ProviderID: providerIDPrefix + id, Name: v.Name,
		State: v.instanceState(), Addresses: lifecycle.Addresses(internal, v.External),
	}}
	switch {
	case v.State == statePending && v.Attributes.SchedulerMessage != "" && time.Since(time.Unix(v.Created, 0)) > schedulingTimeout:
		s.Broken = cloud.Errorf(cloud.NoCapacity, "the scheduler finds no place for the VM: %s", v.Attributes.SchedulerMessage)
	case v.failedToBuild():
		s.Broken = restapi.BuildFailure(v.Attributes.Error, []restapi.Rule{
			// These are the C library's words for ENOSPC and ENOMEM, for a driver that passes on a command's error.
			{Kind: cloud.NoCapacity, Phrases: []string{"no space left", "cannot allocate memory"}},
		})
	}
	return s
}

func (v vm) failedToBuild() bool {
	return v.State == stateCloningFailure || v.State == stateActive && (v.LCMState == lcmBootFailure || v.LCMState == lcmPrologFailure)
}

func (v vm) instanceState() v1beta1.InstanceState {
	switch v.State {
	case stateInit, statePending, stateHold, stateCloning:
		return v1beta1.InstanceStarting
	case stateStopped, stateSuspended, statePowerOff, stateUndeployed:
		return v1beta1.InstanceStopped
	}
	if v.State != stateActive || v.LCMState == lcmUnknown || v.failedToBuild() || lcmFailures[v.LCMState] {
		return v1beta1.InstanceUnknown
	}
	switch v.LCMState {
	case lcmInit, lcmProlog, lcmBoot, lcmPrologResume, lcmBootUnknown, lcmBootPowerOff, lcmBootSuspended, lcmBootStopped, lcmPrologUndeploy, lcmBootUndeploy:
		return v1beta1.InstanceStarting
	case lcmShutdown, lcmEpilog, lcmCleanupDelete:
		return v1beta1.InstanceTerminating
	}
	// The rest are migrations, snapshots, hot-plugs and the like.
	return v1beta1.InstanceRunning
}
