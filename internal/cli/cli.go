// Package cli contains the commands of the kubectl plugin.
package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/remuda-io/remuda/internal/version"
	"github.com/remuda-io/remuda/pkg/generated/clientset"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
)

// Main runs the plugin with the process's arguments, and returns its exit code.
func Main(ctx context.Context, argv []string, streams genericiooptions.IOStreams) int {
	args := argv[1:]
	// kubectl completes a plugin's arguments by running a program of this name, which can be a link to us.
	if strings.HasPrefix(filepath.Base(argv[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := newRoot(streams)
	err := execute(ctx, root, args)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if apierrors.IsServiceUnavailable(err) || isUnknownPath(err) {
		err = fmt.Errorf("%w\nRemuda's API does not answer; kubectl remuda doctor says why", err)
	}
	_, _ = fmt.Fprintln(streams.ErrOut, "error:", harmless(err.Error()))
	return 1
}

// cleansUp is an annotation of a command that deletes what it has created when it is interrupted.
const cleansUp = "cleansUp"

// execute returns soon after an interrupt, also from a command that is reading standard input or computing.
func execute(ctx context.Context, root *cobra.Command, args []string) error {
	root.SetArgs(args)
	if command, _, err := root.Find(args); err == nil && command.Annotations[cleansUp] != "" {
		return root.ExecuteContext(ctx)
	}
	done := make(chan error, 1)
	go func() { done <- root.ExecuteContext(ctx) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(time.Second):
		return errors.New("interrupted")
	}
}

func newRoot(streams genericiooptions.IOStreams) *cobra.Command {
	p := &plugin{flags: genericclioptions.NewConfigFlags(true), printer: newPrinter(streams)}
	root := &cobra.Command{
		// Completion scripts register for this name.
		Use:           "kubectl-remuda",
		Short:         "Manage the machines under a Kubernetes cluster",
		Version:       version.String(),
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl remuda"},
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	p.flags.AddFlags(root.PersistentFlags())
	_ = root.RegisterFlagCompletionFunc("namespace", p.completeNamespaces) // it fails only for a flag that does not exist

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Look", p.statusCommand(), p.whyCommand(), p.historyCommand(), p.logsCommand(), p.costCommand(), p.classesCommand(), p.sizesCommand(), p.orphansCommand())
	group("Diagnose", p.doctorCommand(), p.verifyCommand(), p.supportBundleCommand(), p.versionCommand())
	group("Act", p.planCommand(), p.rolloutCommand(), p.rebootCommand(), p.replaceCommand(), p.preserveCommand(), p.evacuateCommand(), p.removeCommand(), p.adoptCommand(), p.releaseCommand())
	group("Operate", p.installCommand(), p.uninstallCommand(), p.holdCommand(), p.storeCommand(), p.backupCommand(), p.restoreCommand(), p.convertCommand(), p.migrateCommand())
	return root
}

// plugin is what the commands share. Its clients are set by connected.
type plugin struct {
	*printer
	flags *genericclioptions.ConfigFlags
	// everywhere is -A, and dryRun is --dry-run.
	everywhere, dryRun bool

	config    *rest.Config
	namespace string
	kube      kubernetes.Interface
	dynamic   dynamic.Interface
	remuda    typed.MachineV1beta1Interface
}

// connected makes the RunE of a command that needs a cluster.
func (p *plugin) connected(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := p.connect(); err != nil {
			return err
		}
		return run(command.Context(), args)
	}
}

func (p *plugin) connect() (err error) {
	if p.config, err = p.flags.ToRESTConfig(); err != nil {
		return err
	}
	p.config.QPS, p.config.Burst = 100, 200
	if p.dryRun {
		p.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dryRunTransport{next} })
	}
	p.config.WarningHandler = rest.NewWarningWriter(p.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	if p.namespace, _, err = p.flags.ToRawKubeConfigLoader().Namespace(); err != nil {
		return err
	}
	if p.kube, err = kubernetes.NewForConfig(p.config); err != nil {
		return err
	}
	if p.dynamic, err = dynamic.NewForConfig(p.config); err != nil {
		return err
	}
	remuda, err := clientset.NewForConfig(p.config)
	if err == nil {
		p.remuda = remuda.MachineV1beta1()
	}
	return err
}

// isUnknownPath tells the 404 for an API that is not served from the 404 for a missing object, which names it.
func isUnknownPath(err error) bool {
	notFound, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	details := notFound.ErrStatus.Details
	return details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(err)
}
