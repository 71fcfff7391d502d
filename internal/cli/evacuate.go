package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/remuda-io/remuda/internal/cli/conflict"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const evacuationPoll = 2 * time.Second

// evacuation moves the Machines of an account out of a zone. It keeps no state of its own, so it can be run again.
type evacuation struct {
	*plugin
	account, zone string
}

// evacuationReport is what evacuate -o json prints, once, at the end.
type evacuationReport struct {
	// Moving and Staying are the Machines that are still in the zone.
	Moving  []evacuee `json:"moving"`
	Staying []evacuee `json:"staying"`
}

type evacuee struct {
	Machine string `json:"machine"`
	Why     string `json:"why,omitempty"`
}

func (p *plugin) evacuateCommand() *cobra.Command {
	e := &evacuation{plugin: p}
	var follow bool
	var timeout time.Duration
	command := &cobra.Command{
		Use: "evacuate ACCOUNT --zone ZONE", Short: "Move the Machines of all namespaces out of a zone", Args: cobra.ExactArgs(1),
		Long: "Move the Machines of all namespaces out of a zone.\n\nIt cordons the zone, and has each pool replace its Machines there, the new one before the old.\n" +
			"That goes on if the command is interrupted. It exits with 1 while any Machine is left.",
		RunE: p.connected(func(ctx context.Context, args []string) error {
			e.account = args[0]
			return e.run(ctx, follow && !p.dryRun, timeout)
		}),
	}
	command.Flags().StringVar(&e.zone, "zone", "", "The zone, as in the account's spec.cordonedZones")
	_ = command.MarkFlagRequired("zone") // it fails only for a flag that does not exist
	command.Flags().BoolVarP(&follow, "watch", "w", true, "Wait until the zone is empty")
	command.Flags().DurationVar(&timeout, "timeout", 0, "How long to wait; 0 is no limit")
	return p.withOutput(p.withDryRun(command))
}

func (e *evacuation) run(ctx context.Context, follow bool, timeout time.Duration) error {
	if err := e.cordon(ctx); err != nil {
		return err
	}
	waiting, cancel := watchtools.ContextWithOptionalTimeout(ctx, timeout)
	defer cancel()
	var shown string
	for {
		report, err := e.advance(ctx)
		if err != nil {
			return err
		}
		if line := report.progress(e.zone); line != shown && e.format == "" {
			e.say("%s%s", harmless(line), dryRunSuffix(e.dryRun))
			shown = line
		}
		if !follow || len(report.Moving) == 0 || waiting.Err() != nil {
			return e.conclude(report, follow)
		}
		select {
		case <-waiting.Done():
		case <-time.After(evacuationPoll):
		}
	}
}

func (r evacuationReport) progress(zone string) string {
	if len(r.Moving)+len(r.Staying) == 0 {
		return "The zone " + zone + " has no Machines"
	}
	line := fmt.Sprintf("%d Machines are leaving the zone %s", len(r.Moving), zone)
	if i := slices.IndexFunc(r.Moving, func(m evacuee) bool { return m.Why != "" }); i >= 0 {
		line += "; " + r.Moving[i].Machine + ": " + r.Moving[i].Why
	}
	return line
}

func (e *evacuation) conclude(report evacuationReport, followed bool) error {
	err := e.result(report, func() {
		for _, m := range report.Staying {
			e.say("%s stays: %s", m.Machine, harmless(m.Why))
		}
	})
	if left := len(report.Staying) + len(report.Moving); len(report.Staying) > 0 || (followed && left > 0) {
		return errors.Join(err, fmt.Errorf("%d Machines are still in the zone %s", left, e.zone))
	}
	return err
}

func (e *evacuation) machines(ctx context.Context) ([]v1beta1.Machine, error) {
	list, err := e.remuda.Machines(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.account", e.account).String()})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// cordon takes only a zone that has Machines, or is cordoned already. Any other is likely to be mistyped.
func (e *evacuation) cordon(ctx context.Context) error {
	accounts := e.remuda.CloudAccounts()
	return conflict.Retry(func() error {
		account, err := accounts.Get(ctx, e.account, metav1.GetOptions{})
		if err != nil || slices.Contains(account.Spec.CordonedZones, e.zone) {
			return err
		}
		machines, err := e.machines(ctx)
		if err != nil {
			return err
		}
		known := sets.New[string]()
		for _, m := range machines {
			known.Insert(m.Spec.ZoneNames()...).Insert(m.Status.Zone)
		}
		if !known.Delete("").Has(e.zone) {
			return fmt.Errorf("no Machine of the account %s is in the zone %q; they are in [%s]", e.account, e.zone, strings.Join(sets.List(known), " "))
		}
		cordoned := account.DeepCopy()
		cordoned.Spec.CordonedZones = append(cordoned.Spec.CordonedZones, e.zone)
		if _, err = patch.Object(ctx, accounts, account, cordoned); err == nil && e.format == "" {
			e.confirmed("cloudaccount/%s has cordoned the zone %s", e.account, e.zone)
		}
		return err
	})
}

// advance asks for the replacement of each Machine in the zone that its pool could replace elsewhere.
func (e *evacuation) advance(ctx context.Context) (report evacuationReport, err error) {
	machines, err := e.machines(ctx)
	if err != nil {
		return report, err
	}
	report, obstacles := evacuationReport{Moving: []evacuee{}, Staying: []evacuee{}}, map[string]string{}
	for i := range machines {
		m := &machines[i]
		if !m.InZone(e.zone) {
			continue
		}
		entry := evacuee{Machine: m.Namespace + "/" + m.Name}
		switch {
		case m.Preserved():
			entry.Why = "it is kept for inspection; kubectl remuda preserve --for 0s ends that"
		case m.DeletionTimestamp == nil && m.Status.ReplaceRequestedAt == nil:
			if entry.Why, err = e.replace(ctx, m, obstacles); err != nil {
				return report, err
			}
		}
		if entry.Why != "" {
			report.Staying = append(report.Staying, entry)
			continue
		}
		if i := slices.IndexFunc(m.Status.Conditions, func(c metav1.Condition) bool {
			return c.Type == v1beta1.ConditionDeleting || (c.Type == v1beta1.ConditionDisruptionBlocked && c.Reason != v1beta1.ReasonWaitingForReplacement)
		}); i >= 0 {
			entry.Why = m.Status.Conditions[i].Message
		}
		report.Moving = append(report.Moving, entry)
	}
	return report, nil
}

// replace returns why a Machine cannot move, or else asks for that. obstacles keeps the answers by pool.
func (e *evacuation) replace(ctx context.Context, m *v1beta1.Machine, obstacles map[string]string) (obstacle string, err error) {
	if !replaceable(m) {
		return "it belongs to no pool; create another elsewhere, and delete it", nil
	}
	var set string
	if owner := metav1.GetControllerOfNoCopy(m); owner != nil {
		set = owner.Name
	}
	obstacle, known := obstacles[m.Namespace+"/"+set]
	if !known {
		if obstacle, err = e.obstacleOf(ctx, m.Namespace, set); err != nil {
			return "", err
		}
		obstacles[m.Namespace+"/"+set] = obstacle
	}
	if obstacle == "" {
		_, err = e.remuda.Machines(m.Namespace).Replace(ctx, m.Name, &v1beta1.ReplaceRequest{ObjectMeta: exactly(m)}, metav1.CreateOptions{})
	}
	if apierrors.IsNotFound(err) {
		err = nil
	}
	return obstacle, err
}

// obstacleOf returns why the pool of a set, or with no name the control plane, has nowhere else to go. A request
// would otherwise wait until the zone is uncordoned, and then replace the Machine for nothing.
func (e *evacuation) obstacleOf(ctx context.Context, namespace, set string) (string, error) {
	pool, err := e.poolOf(ctx, namespace, set)
	var class *v1beta1.MachineClass
	if err == nil && pool.Template.Spec.ClassName != "" {
		class, err = e.remuda.MachineClasses().Get(ctx, pool.Template.Spec.ClassName, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return err.Error(), nil
	} else if err != nil {
		return "", err
	}
	offered, _ := resolve.Offered(pool, class)
	for _, at := range offered.Samples() {
		spec, err := resolve.Placed(pool, class, at, namespace)
		if err != nil || at.Fallback != "" || at.Size != offered.First().Size {
			continue
		}
		account, err := e.remuda.CloudAccounts().Get(ctx, spec.Account, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return "", err
		}
		if account.Name == e.account {
			account.Spec.CordonedZones = append(account.Spec.CordonedZones, e.zone) // a dry run has not stored it
		}
		if !account.Spec.Cordons(spec) {
			return "", nil
		}
	}
	return "its pool has no zone that is not cordoned; add one to its spec.zones", nil
}

func (e *evacuation) poolOf(ctx context.Context, namespace, name string) (*v1beta1.PoolSpec, error) {
	if name == "" {
		set, err := e.remuda.ControlPlaneMachineSets(namespace).Get(ctx, v1beta1.ControlPlaneMachineSetName, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return &v1beta1.PoolSpec{Template: set.Spec.Template, Zones: set.Spec.Zones}, nil
	}
	set, err := e.remuda.MachineSets(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	owner := metav1.GetControllerOfNoCopy(set)
	if owner == nil || !deploymentKind.spelt(owner.Kind) {
		return &set.Spec.PoolSpec, nil
	}
	d, err := e.remuda.MachineDeployments(namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return &d.Spec.PoolSpec, nil
}
