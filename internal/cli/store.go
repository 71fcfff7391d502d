package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8swait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/remuda-io/remuda/internal/cli/backup"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// recoveryTimeout covers a restart of the API server by the kubelet, and the loading of a large backup.
const recoveryTimeout = 10 * time.Minute

func (p *plugin) storeCommand() *cobra.Command {
	command := p.withOutput(&cobra.Command{
		Use:   "store",
		Short: "Show the members of Remuda's etcd and its latest backup; this works while Remuda is down too",
		Args:  cobra.NoArgs,
		RunE: p.withBackup(func(ctx context.Context, client *backup.Client, _ []string) error {
			status, err := client.Store(ctx)
			if err != nil {
				return err
			}
			return p.result(status, func() { p.printStore(status) })
		}),
	})
	var options backup.RecoveryOptions
	var confirmed, dryRun bool
	recovery := &cobra.Command{
		Use:   "recover",
		Short: "Start Remuda's etcd again after it has lost its quorum for good",
		Long: "Start Remuda's etcd again after it has lost its quorum for good.\n\n" +
			"It starts from the most advanced member that still runs, or else from the backup in the cluster. Remuda is then on hold.",
		Args: cobra.NoArgs,
		RunE: p.withBackup(func(ctx context.Context, client *backup.Client, _ []string) error {
			return p.recoverStore(ctx, client, options, confirmed, dryRun)
		}),
	}
	flags := recovery.Flags()
	flags.StringVar(&options.From, "from", "", "Start from the disk of this member, even if there is a quorum")
	flags.BoolVar(&options.FromBackup, "from-backup", false, "Start from the backup in the cluster, even if there is a quorum")
	flags.DurationVar(&options.Timeout, "timeout", 30*time.Second, "How long to wait for members that do not answer")
	flags.BoolVarP(&confirmed, "yes", "y", false, "Do not ask")
	flags.BoolVar(&dryRun, "dry-run", false, "Ask the members, say what a recovery would start from, and stop")
	recovery.MarkFlagsMutuallyExclusive("from", "from-backup")
	command.AddCommand(recovery)
	return command
}

func (p *plugin) printStore(status backup.StoreStatus) {
	if len(status.Members) == 0 {
		p.say("No embedded etcd is on record.")
	} else {
		rows := [][]string{{"MEMBER", "ROLE", "POD", "DISK", "ADDRESS"}}
		for _, m := range status.Members {
			rows = append(rows, []string{harmless(m.Name), m.Role, cmp.Or(m.Pod, "-"), harmless(cmp.Or(string(m.Disk), "-")), harmless(cmp.Or(m.URL, "-"))})
		}
		p.table(rows)
	}
	for _, m := range status.Members {
		if m.Waiting != "" {
			p.say("%s: %s.", p.toned(waiting, harmless(m.Name)+" does not serve"), harmless(m.Waiting))
		}
	}
	p.say("%s", describeBackup(status))
	if status.Hold != "" {
		p.say("%s: %s", p.toned(waiting, "On hold"), harmless(status.Hold))
	}
}

func describeBackup(status backup.StoreStatus) string {
	if status.Backup == nil {
		return "There is no backup in the cluster."
	}
	currency := "Objects have changed since."
	if status.BackupCurrent {
		currency = "It lacks no change."
	}
	return fmt.Sprintf("The backup in the cluster is %s old, and has %d Machines. %s", age(metav1.NewTime(status.Backup.TakenAt)), status.Backup.Objects["Machine"], currency)
}

func (p *plugin) recoverStore(ctx context.Context, client *backup.Client, options backup.RecoveryOptions, confirmed, dryRun bool) error {
	p.note("Asking the members what their disks contain…")
	recovery, err := client.PlanRecovery(ctx, options)
	if err != nil {
		return err
	}
	status, err := client.Store(ctx)
	if err != nil {
		return err
	}
	switch {
	case recovery.FromDisk:
		p.say("Remuda's etcd will start again from the disk of %s.", harmless(recovery.Founder))
	case status.Backup != nil:
		p.say("Remuda's etcd will start again from the backup. %s", describeBackup(status))
	case options.FromBackup:
		return errors.New("there is no backup in the cluster")
	default:
		p.say("No member has data, and there is no backup in the cluster. Remuda's etcd will start again empty, for kubectl remuda restore.")
	}
	if len(recovery.Silent) > 0 {
		p.say("These did not answer, and any later changes that they have will be lost: %s.", harmless(strings.Join(recovery.Silent, ", ")))
	}
	if dryRun {
		p.say("This was a dry run, and nothing was recovered.")
		return nil
	}
	if !confirmed && !p.confirm("Recover?") {
		return errors.New("nothing was changed; give --yes to recover")
	}
	ended, err := client.Recover(ctx, recovery)
	if err != nil {
		return err
	}

	p.note("Waiting for Remuda to serve…")
	var preview backup.Preview
	if k8swait.PollUntilContextTimeout(ctx, 500*time.Millisecond, recoveryTimeout, true, func(ctx context.Context) (bool, error) {
		var state installation.State
		if state, err = client.State(ctx); err == nil && state.StoreID == ended {
			err = errors.New("it has not started yet")
		} else if err == nil {
			preview, err = client.Preview(ctx)
		}
		return err == nil, nil
	}) != nil {
		return fmt.Errorf("the recovery is under way, but Remuda does not serve yet; see kubectl remuda store: %w", err)
	}
	p.printPreview(preview)
	p.say("The controller-manager now compares the Machines with the clouds. In a minute, run kubectl remuda hold release.")
	return nil
}

// checkStore comes before the check of the API, whose absence it may explain.
func (p *plugin) checkStore(ctx context.Context) (string, error) {
	client, err := backup.New(p.config)
	if err != nil {
		return "", err
	}
	status, err := client.Store(ctx)
	if err != nil {
		return "", err
	}
	voters, serving := 0, 0
	var problems []string
	for _, m := range status.Members {
		down := m.Pod != "" && m.Pod != "Ready"
		switch {
		case m.Waiting != "":
			problems = append(problems, m.Name+" does not serve: "+m.Waiting)
		case down:
			problems = append(problems, "the pod of "+m.Name+" is "+m.Pod)
		case m.Role == "Voter":
			serving++
		}
		if m.Role == "Voter" {
			voters++
		}
	}
	problems = append(problems, p.stuckPods(ctx)...)
	switch {
	case len(problems) > 0 && serving <= voters/2:
		return "", errors.New(strings.Join(problems, "; "))
	case len(problems) > 0:
		return "", warnf("%s", strings.Join(problems, "; "))
	case voters == 0:
		return "none is embedded", nil
	}
	return fmt.Sprintf("%d of %d members serve", serving, voters), nil
}

// stuckPods says why API servers have not come far enough to speak for themselves.
func (p *plugin) stuckPods(ctx context.Context) (problems []string) {
	own := metav1.ListOptions{LabelSelector: v1beta1.AppNameLabel + "=" + apiServerName}
	if sets, err := p.kube.AppsV1().DaemonSets(v1beta1.SystemNamespace).List(ctx, own); err == nil && len(sets.Items) > 0 {
		const alternative = ", or set the chart value storage.embedded.placement=claims"
		switch status := sets.Items[0].Status; {
		case status.DesiredNumberScheduled == 0 && status.ObservedGeneration > 0:
			problems = append(problems, "no Node is fit for the API server; it needs one with the label "+v1beta1.ControlPlaneRoleLabel+alternative)
		case status.CurrentNumberScheduled == 0:
			problems = append(problems, "the API server has no pod; allow the privileged Pod Security level in "+v1beta1.SystemNamespace+alternative)
		}
	}
	pods, err := p.kube.CoreV1().Pods(v1beta1.SystemNamespace).List(ctx, own)
	if err != nil {
		return problems
	}
	for _, pod := range pods.Items {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				problems = append(problems, "the pod "+pod.Name+" cannot be scheduled: "+condition.Message)
			}
		}
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if state := container.State.Waiting; state != nil && state.Message != "" {
				problems = append(problems, "the pod "+pod.Name+" does not start: "+state.Message)
			}
		}
	}
	return problems
}
