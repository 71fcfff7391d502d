package cli

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/remuda-io/remuda/internal/cli/migrate"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

type migration struct {
	migrate.Migrator
	from                string
	undo, yes, planOnly bool
}

func (p *plugin) migrateCommand() *cobra.Command {
	var m migration
	command := &cobra.Command{
		Use:   "migrate [POOL...]",
		Short: "Take over the pools of OpenShift, Kubermatic, Cluster API or Karpenter",
		Long: "Take over the pools of OpenShift's Machine API, Kubermatic's machine-controller, Cluster API or Karpenter.\n\n" +
			"It shows a plan, and then moves one pool at a time. No machine restarts. If it is interrupted, run it again.",
		Example: "  kubectl remuda migrate --dry-run\n  kubectl remuda migrate workers --account production --keep\n  kubectl remuda migrate workers --undo",
		RunE:    p.connected(func(ctx context.Context, args []string) error { return p.migrate(ctx, &m, args) }),
	}
	flags := command.Flags()
	flags.StringVar(&m.from, "from-context", "", "The kubeconfig's context of the management cluster that has the old objects")
	flags.StringVar(&m.Account, "account", "", "Use this CloudAccount, and create none")
	flags.BoolVar(&m.CopyCredentials, "copy-credentials", false, "Copy the old system's credentials and user data into Secrets for Remuda")
	flags.BoolVar(&m.Keep, "keep", false, "Keep the old objects, paused, so that --undo stays possible; a later run removes them")
	flags.BoolVar(&m.undo, "undo", false, "Hand back the pools whose old objects still exist")
	flags.BoolVarP(&m.yes, "yes", "y", false, "Do not ask")
	flags.BoolVar(&m.planOnly, "dry-run", false, "Only show the plan")
	flags.DurationVar(&m.Timeout, "timeout", moveTimeout, "How long to wait for a pool's instances to be adopted or released")
	command.MarkFlagsMutuallyExclusive("keep", "undo")
	return p.withOutput(command)
}

// oldCluster returns the cluster of a context, or else the plugin's own.
func (p *plugin) oldCluster(name string) (old migrate.Cluster, _ error) {
	if name == "" {
		return migrate.Cluster{Kube: p.kube, Dynamic: p.dynamic}, nil
	}
	raw, err := p.flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return old, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(raw, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return old, err
	}
	config.QPS, config.Burst, config.WarningHandler = p.config.QPS, p.config.Burst, p.config.WarningHandler
	if old.Kube, err = kubernetes.NewForConfig(config); err == nil {
		old.Dynamic, err = dynamic.NewForConfig(config)
	}
	return old, err
}

func (p *plugin) migrate(ctx context.Context, m *migration, names []string) (err error) {
	m.New, m.Remuda, m.Namespace = migrate.Cluster{Kube: p.kube, Dynamic: p.dynamic}, p.remuda, *p.flags.Namespace
	if m.Old, err = p.oldCluster(m.from); err != nil {
		return err
	}
	plan, err := m.Plan(ctx)
	if err != nil {
		return err
	}
	named := func(pool *migrate.Pool, name string) bool {
		return name == pool.Name || name == pool.Namespace+"/"+pool.Name
	}
	for _, name := range names {
		if slices.ContainsFunc(plan.Pools, func(pool *migrate.Pool) bool { return named(pool, name) }) {
			continue
		}
		switch moved, err := m.HasMoved(ctx, path.Base(name)); {
		case err != nil:
			return err
		case !moved:
			return fmt.Errorf("no other system has a pool %s in this cluster; for Cluster API's management cluster, give --from-context", name)
		case m.undo:
			return fmt.Errorf("the old objects of %s are gone, so it cannot be handed back", name)
		}
		p.note("%s has been moved", name)
	}
	plan.Pools = slices.DeleteFunc(plan.Pools, func(pool *migrate.Pool) bool {
		return (m.undo && pool.Step == migrate.Planned) || (len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return named(pool, name) }))
	})
	if p.format == "" && (len(plan.Pools) > 0 || len(names) == 0 || m.undo) {
		p.printMigration(plan, m.undo)
	}
	if len(plan.Pools) > 0 && !m.planOnly {
		err = p.carryOut(ctx, m, plan)
	}
	return errors.Join(err, p.result(plan, func() {}))
}

func (p *plugin) carryOut(ctx context.Context, m *migration, plan *migrate.Plan) (skipped error) {
	record, err := p.kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace).Get(ctx, installation.ConfigMapName, metav1.GetOptions{})
	if err != nil {
		return err
	} else if installation.FromConfigMap(record).Hold != "" {
		return errors.New("no instance can be adopted or released during a hold; see kubectl remuda hold")
	}
	act, question := m.Move, "Move these pools to Remuda?"
	if m.undo {
		act, question = m.Undo, "Hand these pools back?"
	}
	if !m.yes && !p.confirm(question) {
		return errors.New("nothing was changed; give --yes to go ahead")
	}
	outcomes := map[migrate.Step]string{
		migrate.Done: "is moved", migrate.Planned: "is handed back", migrate.Adopted: "is moved; its old objects stay until you run this again without --keep",
	}
	for _, pool := range plan.Pools {
		if len(pool.Problems) > 0 {
			skipped = errors.Join(skipped, fmt.Errorf("the %s is skipped: %s", pool, harmless(pool.Problems[0])))
			continue
		}
		if err := act(ctx, pool); err != nil {
			return errors.Join(skipped, fmt.Errorf("%s: %w", pool, err))
		}
		if p.note("%s %s", pool, outcomes[pool.Step]); m.undo {
			for _, note := range pool.Notes {
				p.note("%s", note)
			}
		}
	}
	return skipped
}

func (p *plugin) printMigration(plan *migrate.Plan, undo bool) {
	switch {
	case len(plan.Pools) == 0 && undo:
		p.say("No migration is under way.")
		return
	case len(plan.Pools) == 0:
		p.say("No other system has a pool in this cluster. For Cluster API's management cluster, give --from-context.")
	default:
		rows := [][]string{{"SYSTEM", "POOL", "MACHINES", "TO NAMESPACE", "STEP"}}
		for _, pool := range plan.Pools {
			rows = append(rows, []string{pool.Source, pool.String(), strconv.Itoa(pool.Machines), pool.Target, string(pool.Step)})
		}
		p.table(rows)
	}
	list := func(heading string, lines []string) {
		if len(lines) > 0 {
			p.say("\n%s", heading)
		}
		for _, line := range lines {
			p.say("  - %s", strings.ReplaceAll(harmless(line), "\n", "\n    "))
		}
	}
	for _, pool := range plan.Pools {
		list(pool.String()+" cannot be moved:", pool.Problems)
		list(pool.String()+" changes in these ways:", pool.Notes)
		list(pool.String()+" needs these steps, of which --copy-credentials does those that copy a Secret:", pool.Steps)
		list(pool.String()+" would be created again, with new machines:", pool.Restarters)
	}
	if !undo {
		list("These belong to no pool, and stay with the old system:", plan.Left)
	}
}

func (p *plugin) checkMigrations(ctx context.Context) (string, error) {
	m := migrate.Migrator{New: migrate.Cluster{Kube: p.kube}}
	unfinished, err := m.Unfinished(ctx)
	if len(unfinished) > 0 {
		return "", warnf("%s; kubectl remuda migrate finishes that, or hands the pool back with --undo", strings.Join(unfinished, ", "))
	}
	return "none is under way", err
}
