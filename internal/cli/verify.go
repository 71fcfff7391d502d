package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/remuda-io/remuda/internal/version"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

type verification struct {
	file           string
	confirmed      bool
	timeout, watch time.Duration
}

// verifyReport is what verify prints. It has no endpoint, credential or provider setting, so that it can be published.
type verifyReport struct {
	Plugin       string       `json:"plugin"`
	Provider     string       `json:"provider"`
	InstanceType string       `json:"instanceType,omitempty"`
	Profile      string       `json:"profile,omitempty"`
	Kubernetes   string       `json:"kubernetes"`
	System       string       `json:"system,omitempty"`
	Steps        []stepReport `json:"steps"`
}

type stepReport struct {
	Name    string `json:"name"`
	Seconds int    `json:"seconds"`
	Error   string `json:"error,omitempty"`
}

func (p *plugin) verifyCommand() *cobra.Command {
	var v verification
	command := &cobra.Command{
		Use:         "verify ACCOUNT -f FILE",
		Annotations: map[string]string{cleansUp: "the Machine"},
		Short:       "Take one real machine through create, join, reboot and delete, and report how it went",
		Long: "Take one real machine through create, join, reboot and delete, and report how it went.\n\n" +
			"The cloud charges for the machine. Its Node is tainted, so that only DaemonSets run there. The machine is deleted\n" +
			"also after a failure or Ctrl-C. The report has no secrets, and is meant to be pasted into a bug report.",
		Example: "  kubectl remuda verify lab -f machine.yaml",
		Args:    cobra.ExactArgs(1),
		RunE:    p.connected(func(ctx context.Context, args []string) error { return p.verify(ctx, args[0], v) }),
	}
	flags := command.Flags()
	flags.StringVarP(&v.file, "filename", "f", "", "Take the spec from the Machine in this file")
	flags.BoolVarP(&v.confirmed, "yes", "y", false, "Do not ask before creating the machine")
	flags.DurationVar(&v.timeout, "timeout", 20*time.Minute, "How long each step may take")
	flags.DurationVar(&v.watch, "watch-for", 3*time.Minute, "How long after the deletion to watch for the instance to show as an orphan")
	_ = command.MarkFlagRequired("filename") // it fails only for a flag that does not exist
	return p.withDryRun(p.withOutput(command))
}

// trialMachine returns a Machine that stands alone, and whose deletion can harm nothing else.
func trialMachine(account string, spec v1beta1.MachineSpec) (*v1beta1.Machine, error) {
	switch {
	case spec.ProviderID != "" || spec.Key != "" || spec.InstanceName != "":
		return nil, errors.New("the Machine names an instance, which this would destroy; remove its providerID, key and instanceName")
	case spec.Role == v1beta1.RoleControlPlane:
		return nil, errors.New("the Machine must be a worker")
	case spec.ClassName == "":
		spec.Account = cmp.Or(spec.Account, account)
	}
	spec.Deletion, spec.LifecycleHooks = v1beta1.DeletionSettings{}, v1beta1.LifecycleHooks{}
	spec.Node.Taints = append(spec.Node.Taints, corev1.Taint{Key: v1beta1.VerifyTaint, Effect: corev1.TaintEffectNoSchedule})
	return &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "verify-" + rand.String(5)}, Spec: spec}, nil
}

func (p *plugin) verify(ctx context.Context, account string, v verification) error {
	spec, err := readMachineSpec(v.file)
	if err != nil {
		return err
	}
	m, err := trialMachine(account, spec)
	if err != nil {
		return err
	}
	cloudAccount, err := p.remuda.CloudAccounts().Get(ctx, account, metav1.GetOptions{})
	if err != nil {
		return err
	}
	planned, err := p.remuda.Machines(p.namespace).Create(ctx, m, metav1.CreateOptions{DryRun: dryRunOption(true)})
	if err != nil {
		return err
	}
	if planned.Spec.Account != account {
		return fmt.Errorf("the Machine in %s is for the account %s", v.file, planned.Spec.Account)
	}
	summary := planned.Spec.Provider.Summary()
	p.note("This creates the Machine %s/%s in the account %s: one %s instance, of the type %q and the image %q. It then reboots and destroys that instance.",
		p.namespace, m.Name, account, cloudAccount.Spec.Provider, cmp.Or(summary.InstanceType, summary.Hardware), summary.Image)
	switch {
	case p.dryRun:
		return nil
	case !v.confirmed && !p.confirm("Go ahead?"):
		return errors.New("nothing was created; give --yes to go ahead")
	}

	t := &trialRun{plugin: p, verification: v, machine: m, account: cloudAccount, report: verifyReport{
		Plugin: version.String(), Provider: cloudAccount.Spec.Provider, InstanceType: summary.InstanceType,
		Profile: planned.Spec.OS.Profile, Kubernetes: planned.Spec.KubernetesVersion,
	}}
	passed := t.run(ctx)
	if err := p.result(t.report, func() { p.printVerifyReport(t.report) }); err != nil || passed {
		return err
	}
	return exitCode(1)
}

func (p *plugin) printVerifyReport(r verifyReport) {
	p.table([][]string{
		{"PLUGIN", "PROVIDER", "TYPE", "PROFILE", "KUBERNETES", "SYSTEM"},
		{r.Plugin, r.Provider, harmless(r.InstanceType), r.Profile, r.Kubernetes, harmless(r.System)},
	})
	rows := [][]string{{"STEP", "SECONDS", "RESULT"}}
	for _, step := range r.Steps {
		rows = append(rows, []string{step.Name, fmt.Sprint(step.Seconds), harmless(cmp.Or(step.Error, "passed"))})
	}
	p.say("")
	p.table(rows)
}
