package manager

import (
	"fmt"
	"slices"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/controller/autoscaler"
	"github.com/remuda-io/remuda/internal/controller/cloudaccount"
	"github.com/remuda-io/remuda/internal/controller/cloudquery"
	"github.com/remuda-io/remuda/internal/controller/controlplane"
	"github.com/remuda-io/remuda/internal/controller/csr"
	"github.com/remuda-io/remuda/internal/controller/disruption"
	"github.com/remuda-io/remuda/internal/controller/drift"
	"github.com/remuda-io/remuda/internal/controller/fleetconfig"
	"github.com/remuda-io/remuda/internal/controller/healthcheck"
	"github.com/remuda-io/remuda/internal/controller/hpa"
	"github.com/remuda-io/remuda/internal/controller/ippool"
	"github.com/remuda-io/remuda/internal/controller/machine"
	"github.com/remuda-io/remuda/internal/controller/machineclass"
	"github.com/remuda-io/remuda/internal/controller/machinedeployment"
	"github.com/remuda-io/remuda/internal/controller/machineset"
	"github.com/remuda-io/remuda/internal/controller/namespace"
	"github.com/remuda-io/remuda/internal/controller/nodeshape"
	"github.com/remuda-io/remuda/internal/controller/osprofile"
	"github.com/remuda-io/remuda/internal/controller/poolmetrics"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/join"
	"github.com/remuda-io/remuda/internal/pool"
)

// parts are what controllers are built from.
type parts struct {
	env      *framework.Env
	accounts *account.Manager
	joiner   *join.Joiner
	guard    *controlplane.Guard
	// gate and syncer are nil in an out-of-tree provider's manager.
	gate   *disruption.Gate
	syncer *pool.Syncer
}

// controllerSpec describes a controller. Its name is the one in flags.
type controllerSpec struct {
	name  string
	build func(parts) (framework.Controller, error)
	// callsProviders has every manager run it for its own providers. Only the stock one runs the others.
	callsProviders bool
	// required cannot be turned off, and serial has a single worker.
	required, serial bool
}

func (s controllerSpec) optional() bool   { return !s.required }
func (s controllerSpec) concurrent() bool { return !s.serial }

func fromEnv(build func(*framework.Env) (framework.Controller, error)) func(parts) (framework.Controller, error) {
	return func(p parts) (framework.Controller, error) { return build(p.env) }
}

var controllerSpecs = []controllerSpec{
	// It opens the connections through which the next four reach their clouds.
	{name: "cloudaccount", callsProviders: true, required: true, build: func(p parts) (framework.Controller, error) { return cloudaccount.New(p.env, p.accounts) }},
	{name: "machine", callsProviders: true, build: func(p parts) (framework.Controller, error) { return machine.New(p.env, p.accounts, p.joiner, p.guard) }},
	{name: "cloudquery", callsProviders: true, build: func(p parts) (framework.Controller, error) { return cloudquery.New(p.env, p.accounts) }},
	{name: "machineclass", callsProviders: true, build: func(p parts) (framework.Controller, error) { return machineclass.New(p.env, p.accounts) }},
	{name: "nodeshape", callsProviders: true, build: func(p parts) (framework.Controller, error) { return nodeshape.New(p.env, p.accounts) }},

	// The other controllers delete Machines only through it.
	{name: "disruption", required: true, build: func(p parts) (framework.Controller, error) { return p.gate, nil }},
	{name: "machineset", build: func(p parts) (framework.Controller, error) { return machineset.New(p.env, p.syncer) }},
	{name: "machinedeployment", build: func(p parts) (framework.Controller, error) { return machinedeployment.New(p.env, p.syncer) }},
	{name: "controlplanemachineset", serial: true, build: func(p parts) (framework.Controller, error) { return controlplane.New(p.env, p.gate, p.guard) }},
	{name: "drift", build: fromEnv(drift.New)},
	{name: "healthcheck", build: func(p parts) (framework.Controller, error) { return healthcheck.New(p.env, p.gate, p.syncer, p.guard) }},
	{name: "autoscaler", serial: true, build: func(p parts) (framework.Controller, error) { return autoscaler.New(p.env, p.gate) }},
	{name: "hpa", serial: true, build: fromEnv(hpa.New)},
	{name: "poolmetrics", serial: true, build: fromEnv(poolmetrics.New)},
	{name: "csr", build: fromEnv(csr.New)},
	{name: "autoapproval", serial: true, build: fromEnv(csr.NewAutoApprovalWarning)},
	{name: "secretprotection", serial: true, build: fromEnv(cloudaccount.NewSecretProtection)},
	{name: "fleetconfig", serial: true, build: fromEnv(fleetconfig.New)},
	{name: "ippool", serial: true, build: func(p parts) (framework.Controller, error) { return ippool.New(p.env, p.joiner.Addresses()) }},
	{name: "namespace", serial: true, build: fromEnv(namespace.New)},
	{name: "osprofile", serial: true, build: fromEnv(osprofile.New)},
}

func controllerNames(matches func(controllerSpec) bool) []string {
	var names []string
	for _, spec := range controllerSpecs {
		if matches(spec) {
			names = append(names, spec.name)
		}
	}
	slices.Sort(names)
	return names
}

// newControllers builds, by name, the controllers that this manager runs.
func newControllers(env *framework.Env, accounts *account.Manager, disabled []string) (map[string]framework.Controller, error) {
	var err error
	p := parts{env: env, accounts: accounts, joiner: join.New(env, accounts.Instances), guard: controlplane.NewGuard(env)}
	if !accounts.OutOfTree() {
		p.gate = disruption.New(env)
		if p.syncer, err = pool.NewSyncer(env, p.gate); err != nil {
			return nil, err
		}
	}
	controllers := map[string]framework.Controller{}
	for _, spec := range controllerSpecs {
		if slices.Contains(disabled, spec.name) || (accounts.OutOfTree() && !spec.callsProviders) {
			continue
		}
		if controllers[spec.name], err = spec.build(p); err != nil {
			return nil, fmt.Errorf("%s: %w", spec.name, err)
		}
	}
	return controllers, nil
}
