package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// finding is the result of one check, and an entry of `doctor -o json`.
type finding struct {
	Check string `json:"check"`
	// Result is ok, warning, failed, or skipped if the user may not run the check.
	Result string `json:"result"`
	Detail string `json:"detail"`
}

var errDryRun = errors.New("not tried in a dry run")

// warning is the error of a check that found something which does not keep machines out.
type warning struct{ error }

func warnf(format string, args ...any) error { return warning{fmt.Errorf(format, args...)} }

type check struct {
	name string
	run  func(context.Context) (string, error)
	// essential checks end the run when they fail, since the rest would only fail for the same cause.
	essential bool
}

func (p *plugin) doctorCommand() *cobra.Command {
	var account string
	command := &cobra.Command{
		Use:         "doctor",
		Annotations: map[string]string{cleansUp: "the token"},
		Short:       "Check that this cluster is ready to take a machine",
		Long: "Check that this cluster is ready to take a machine.\n\n" +
			"It also has the cloud look up what the pools of the namespace name, which creates nothing.\n" +
			"The only thing that it writes is a bootstrap token, which it tries and deletes.",
		Args: cobra.NoArgs,
		RunE: p.connected(func(ctx context.Context, _ []string) error {
			p.everywhere = p.everywhere || account != ""
			findings, healthy := p.diagnose(ctx, account)
			err := p.result(findings, func() { p.printFindings(findings) })
			if !healthy {
				return errors.Join(err, errors.New("this cluster is not ready to take a machine"))
			}
			return err
		}),
	}
	command.Flags().StringVar(&account, "account", "", "Check the pools of this CloudAccount, in all namespaces")
	return p.withOutput(p.withDryRun(p.withAllNamespaces(command)))
}

func (p *plugin) diagnose(ctx context.Context, account string) (findings []finding, healthy bool) {
	return runChecks(ctx, append(p.checks(), p.poolChecks(ctx, account)...))
}

func runChecks(ctx context.Context, checks []check) (findings []finding, healthy bool) {
	healthy = true
	for _, c := range checks {
		detail, err := c.run(ctx)
		result := "ok"
		if err != nil {
			result, detail = "failed", err.Error()
		}
		if _, mild := errors.AsType[warning](err); mild {
			result = "warning"
		} else if apierrors.IsForbidden(err) || errors.Is(err, errDryRun) {
			result = "skipped"
		}
		findings = append(findings, finding{c.name, result, detail})
		if result == "failed" {
			if healthy = false; c.essential {
				break
			}
		}
	}
	return findings, healthy
}

func (p *plugin) printFindings(findings []finding) {
	tones := map[string]tone{"ok": good, "warning": waiting, "skipped": plain, "failed": bad}
	var rows [][]string
	var skipped []string
	for _, f := range findings {
		if f.Result == "skipped" && f.Detail != errDryRun.Error() {
			skipped = append(skipped, f.Check)
		} else {
			rows = append(rows, []string{p.toned(tones[f.Result], f.Result), f.Check, harmless(f.Detail)})
		}
	}
	if p.table(rows); len(skipped) > 0 {
		p.say("\nYou lack the permissions to check: %s.", strings.Join(skipped, ", "))
	}
}
