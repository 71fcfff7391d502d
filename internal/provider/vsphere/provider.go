// Package vsphere runs Machines on VMware vSphere.
//
// A VM's identity, user data and power-on all travel in its clone request. Everything that follows
// is read in batches that all Machines share, so a Machine costs little more than its own tasks.
package vsphere

import (
	"context"
	"strings"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const providerIDPrefix = "vsphere://"

type provider struct{}

// New returns the vSphere provider.
func New() cloud.Provider { return provider{} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		// A folder has only one VM of a name.
		IdempotentCreate: true,
		ListLag:          5 * time.Second,
		// vCenter queues the clones that its hosts cannot yet take.
		RequestsPerMinute: 3000, Burst: 300, MaxCreatesInFlight: 100,
		ListInterval: 20 * time.Second, BusyListInterval: 3 * time.Second,
		// A VM's settings may take 1 MiB in all.
		MaxUserData: 512 << 10, GzipUserData: true,
	}
}

func (provider) NormalizeProviderID(id string) string {
	if lower := strings.ToLower(id); strings.HasPrefix(lower, providerIDPrefix) {
		return lower
	}
	return id
}

func (provider) Connect(ctx context.Context, account cloud.Account) (cloud.Cloud, error) {
	session, err := connect(ctx, account)
	if err != nil {
		return nil, classify(err)
	}
	v := &vCenter{session: session}
	v.tasks.read, v.states.read, v.hardware.read = v.readTasks, v.readStates, v.readHardware
	v.listCalls.read, v.clones.read = v.readAll, v.readRunningClones
	return v, nil
}

// vCenter is the Cloud of one account.
type vCenter struct {
	*session
	operations operations
	inventory  inventory
	placements cache[*placement]
	blueprints cache[*resolvedSpec]
	groups     vmGroups
	modules    modules

	tasks            batch[task]
	states, hardware batch[*vm]
	listCalls        shared[[]*vm]
	clones           shared[map[moref]runningClone]
	// inherited are the clones that the first reading of clones showed.
	inherited map[moref]runningClone
}

func specOf(config *v1beta1.ProviderSpec) (*v1beta1.VSphereSpec, error) {
	if config == nil || config.VSphere == nil {
		return nil, cloud.Errorf(cloud.InvalidConfig, "provider.vsphere is not set")
	}
	return config.VSphere, nil
}
