package manager

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-base/logs"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/version"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	maxWorkers          = 1000
	minReconcileTimeout = 10 * time.Second
)

// Options adjust Run. The zero value has the defaults, and serves no health endpoints.
type Options struct {
	// HealthBindAddress is where /healthz, /readyz and /leader are served. A loopback address has /metrics too.
	HealthBindAddress string
	// MetricsBindAddress is where /metrics is served over HTTPS, to callers that may get that URL.
	MetricsBindAddress string
	// ServiceAccount, in remuda-system, is the one whose tokens serve as workload identity.
	ServiceAccount string
	// LeaseDuration, RenewDeadline and RetryPeriod time the leader election.
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
	// DisabledControllers names controllers that do not run.
	DisabledControllers []string
	// Workers sets how many objects a controller reconciles at once, by its name. The number for
	// "machine" is for each account.
	Workers map[string]int
	// ReconcileTimeout bounds one reconcile.
	ReconcileTimeout time.Duration
	// Profiling serves /debug/pprof/ at HealthBindAddress.
	Profiling bool
}

func (o Options) withDefaults() Options {
	o.ServiceAccount = cmp.Or(o.ServiceAccount, "remuda-controller-manager")
	// A standby notices a lapse within two jittered retry periods, so work resumes about 8 s after a kill.
	o.LeaseDuration = cmp.Or(o.LeaseDuration, 8*time.Second)
	o.RenewDeadline = cmp.Or(o.RenewDeadline, 7*time.Second)
	o.RetryPeriod = cmp.Or(o.RetryPeriod, 250*time.Millisecond)
	o.ReconcileTimeout = cmp.Or(o.ReconcileTimeout, framework.DefaultReconcileTimeout)
	return o
}

// NewCommand returns a command that parses the controller-manager's flags and calls Run until it is signalled.
func NewCommand(providers map[string]cloud.Provider) *cobra.Command {
	options := Options{}.withDefaults()
	var kubeconfig string
	command := &cobra.Command{
		Use:          "remuda-controller-manager",
		Short:        "Reconcile Machines and their pools against clouds",
		Version:      version.String(),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := loadConfig(kubeconfig)
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return Run(ctx, config, providers, options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "Path to a kubeconfig. Leave it out inside a cluster.")
	flags.StringVar(&options.HealthBindAddress, "health-bind-address", ":8081", "Address for /healthz, /readyz and /leader. Empty serves none. A loopback address has /metrics too.")
	flags.StringVar(&options.MetricsBindAddress, "metrics-bind-address", "", "Address for /metrics over HTTPS, for callers that may get that URL. Empty serves none.")
	flags.StringVar(&options.ServiceAccount, "service-account", options.ServiceAccount, "ServiceAccount in remuda-system whose tokens serve as workload identity.")
	flags.DurationVar(&options.LeaseDuration, "leader-elect-lease-duration", options.LeaseDuration, "How long a standby waits after the leader's last renewal.")
	flags.DurationVar(&options.RenewDeadline, "leader-elect-renew-deadline", options.RenewDeadline, "How long the leader tries to renew before it stops.")
	flags.DurationVar(&options.RetryPeriod, "leader-elect-retry-period", options.RetryPeriod, "Time between attempts to take the lease, or to renew it once that is due.")
	flags.StringSliceVar(&options.DisabledControllers, "disable-controllers", nil, "Controllers that do not run. Any of: "+strings.Join(controllerNames(controllerSpec.optional), ", ")+".")
	flags.StringToIntVar(&options.Workers, "workers", nil, "Objects that a controller reconciles at once, such as machine=32, which is for each account. For any of: "+strings.Join(controllerNames(controllerSpec.concurrent), ", ")+".")
	flags.DurationVar(&options.ReconcileTimeout, "reconcile-timeout", options.ReconcileTimeout, "How long one reconcile may take before it is cancelled and tried again.")
	flags.BoolVar(&options.Profiling, "profiling", false, "Serve /debug/pprof/ at --health-bind-address, which asks for no login.")
	logs.AddFlags(flags)
	return command
}

func loadConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig != "" {
		return clientcmd.BuildConfigFromFlags("", kubeconfig)
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("outside a cluster, give --kubeconfig: %w", err)
	}
	return config, nil
}

// validate rejects what would silently do nothing, or keep every reconcile from finishing.
func (o Options) validate() error {
	var errs []error
	optional, concurrent := controllerNames(controllerSpec.optional), controllerNames(controllerSpec.concurrent)
	for _, name := range o.DisabledControllers {
		if !slices.Contains(optional, name) {
			errs = append(errs, fmt.Errorf("--disable-controllers: %q is not one of %s", name, strings.Join(optional, ", ")))
		}
	}
	for name, workers := range o.Workers {
		if !slices.Contains(concurrent, name) {
			errs = append(errs, fmt.Errorf("--workers: %q is not one of %s", name, strings.Join(concurrent, ", ")))
		} else if workers < 1 || workers > maxWorkers {
			errs = append(errs, fmt.Errorf("--workers: %s=%d is not between 1 and %d", name, workers, maxWorkers))
		}
	}
	if o.ReconcileTimeout < minReconcileTimeout {
		errs = append(errs, fmt.Errorf("--reconcile-timeout: %v is less than %v", o.ReconcileTimeout, minReconcileTimeout))
	}
	if o.Profiling && o.HealthBindAddress == "" {
		errs = append(errs, errors.New("--profiling needs a --health-bind-address"))
	}
	return errors.Join(errs...)
}
