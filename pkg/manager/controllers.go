package manager

import (
	"errors"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/controller/autoscaler"
	"github.com/remuda-io/remuda/internal/controller/cloudaccount"
	"github.com/remuda-io/remuda/internal/controller/controlplane"
	"github.com/remuda-io/remuda/internal/controller/csr"
	"github.com/remuda-io/remuda/internal/controller/drift"
	"github.com/remuda-io/remuda/internal/controller/fleetconfig"
	"github.com/remuda-io/remuda/internal/controller/healthcheck"
	"github.com/remuda-io/remuda/internal/controller/ippool"
	"github.com/remuda-io/remuda/internal/controller/machine"
	"github.com/remuda-io/remuda/internal/controller/machineclass"
	"github.com/remuda-io/remuda/internal/controller/machinedeployment"
	"github.com/remuda-io/remuda/internal/controller/machineset"
	"github.com/remuda-io/remuda/internal/controller/nodeshape"
	"github.com/remuda-io/remuda/internal/controller/osprofile"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/join"
	"github.com/remuda-io/remuda/internal/pool"
)

func newControllers(env *framework.Env, accounts *account.Manager) ([]framework.Controller, error) {
	var controllers []framework.Controller
	var failures error
	add := func(c framework.Controller, err error) {
		controllers, failures = append(controllers, c), errors.Join(failures, err)
	}
	joiner, err := join.New(env)
	if err != nil {
		return nil, err
	}

	guard := controlplane.NewGuard(env)

	// These call providers, so every manager runs them for its own.
	add(cloudaccount.New(env, accounts))
	add(machine.New(env, accounts, joiner, guard))
	add(machineclass.New(env, accounts))
	add(nodeshape.New(env, accounts))
	if accounts.OutOfTree() {
		return controllers, failures
	}

	keeper, err := pool.NewSyncer(env)
	if err != nil {
		return nil, err
	}
	add(machineset.New(env, keeper))
	add(machinedeployment.New(env, keeper))
	add(controlplane.New(env, guard))
	add(drift.New(env))
	add(healthcheck.New(env, guard))
	add(autoscaler.New(env))
	add(csr.New(env))
	add(csr.NewAutoApprovalWarning(env))
	add(cloudaccount.NewSecretProtection(env))
	add(fleetconfig.New(env))
	add(ippool.New(env))
	add(osprofile.New(env))
	return controllers, failures
}
