package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/redact"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const trialPoll = time.Second

// trialRun takes the Machine of a verification through its life.
type trialRun struct {
	*plugin
	verification
	account *v1beta1.CloudAccount
	// machine is the latest that was read.
	machine *v1beta1.Machine
	report  verifyReport
}

// run reports whether every step has passed.
func (t *trialRun) run(ctx context.Context) bool {
	lived := t.step(ctx, "create", t.create) && t.step(ctx, "join", t.join) && t.step(ctx, "reboot", t.reboot)
	// After Ctrl-C the deletion is still asked for, and is left to finish by itself.
	return t.step(ctx, "delete", t.destroy) && t.step(ctx, "nothing is left", t.findLeftovers) && lived
}

func (t *trialRun) step(ctx context.Context, name string, do func(context.Context) error) bool {
	t.note("Step: %s", name)
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	start := time.Now()
	err := do(ctx)
	report := stepReport{Name: name, Seconds: int(time.Since(start).Round(time.Second).Seconds())}
	if err != nil {
		report.Error = publishable(err.Error(), t.account.Spec)
	}
	t.report.Steps = append(t.report.Steps, report)
	return err == nil
}

var addresses = regexp.MustCompile(`https?://[^\s"']+|\b\d{1,3}(\.\d{1,3}){3}\b`)

// publishable removes secrets from a message, and what tells where the cloud is.
func publishable(message string, account v1beta1.CloudAccountSpec) string {
	message = addresses.ReplaceAllString(redact.Text(message), redact.Mark)
	private := []string{account.Project}
	if endpoint, err := url.Parse(account.Endpoint); err == nil {
		private = append(private, endpoint.Hostname())
	}
	for _, text := range slices.DeleteFunc(private, func(text string) bool { return text == "" }) {
		message = regexp.MustCompile(`\b`+regexp.QuoteMeta(text)+`\b`).ReplaceAllString(message, redact.Mark)
	}
	return strings.Join(strings.Fields(message), " ")
}

// until polls a check, and shows each new thing that it waits for. A check that is not done returns what that is.
func (t *trialRun) until(ctx context.Context, check func() (done bool, _ error)) error {
	for last := errors.New("nothing was read"); ; {
		done, err := check()
		if done {
			return err
		}
		if ctx.Err() == nil && err.Error() != last.Error() {
			t.note("  %s", harmless(err.Error()))
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), last)
		case <-time.After(trialPoll):
		}
	}
}

// await ends early if the Machine fails, or someone else deletes it.
func (t *trialRun) await(ctx context.Context, reached func(*v1beta1.Machine) bool) error {
	return t.until(ctx, func() (bool, error) {
		m, err := t.remuda.Machines(t.namespace).Get(ctx, t.machine.Name, metav1.GetOptions{})
		if err != nil {
			return apierrors.IsNotFound(err), err
		}
		switch t.machine = m; {
		case m.Status.FailureReason != "":
			return true, fmt.Errorf("%s: %s", m.Status.FailureReason, m.Status.FailureMessage)
		case m.Status.Boot != nil && m.Status.Boot.Failed && m.Status.NodeRef == nil:
			return true, firstWait(m)
		case m.Status.Reboot != nil && m.Status.Reboot.HandledAt != nil && m.Status.Reboot.Error != "":
			return true, errors.New(m.Status.Reboot.Error)
		case reached(m):
			return true, nil
		}
		return false, firstWait(m)
	})
}

func firstWait(m *v1beta1.Machine) error {
	if waits := machineWaits(m, waitsOf(m.Status.Conditions)); len(waits) > 0 {
		return fmt.Errorf("%s: %s", waits[0].Reason, waits[0].Message)
	}
	return errors.New("waiting for the Node")
}

func (t *trialRun) create(ctx context.Context) error {
	m, err := t.remuda.Machines(t.namespace).Create(ctx, t.machine, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		t.machine.UID = "none" // the precondition keeps that other Machine from being deleted
	}
	if err != nil {
		return err
	}
	t.machine = m
	return t.await(ctx, func(m *v1beta1.Machine) bool { return m.Status.ProvisionedAt != nil })
}

func isUsable(m *v1beta1.Machine) bool {
	return m.Status.NodeRef != nil && meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionUsable)
}

func (t *trialRun) join(ctx context.Context) error { return t.await(ctx, isUsable) }

func (t *trialRun) reboot(ctx context.Context) error {
	before, err := t.kube.CoreV1().Nodes().Get(ctx, t.machine.Status.NodeRef.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	system := before.Status.NodeInfo
	t.report.System = fmt.Sprintf("%s, %s, %s", system.OSImage, system.Architecture, system.ContainerRuntimeVersion)
	if _, err := t.remuda.Machines(t.namespace).Reboot(ctx, t.machine.Name, &v1beta1.RebootRequest{ObjectMeta: exactly(t.machine)}, metav1.CreateOptions{}); err != nil {
		return err
	}
	return t.await(ctx, func(m *v1beta1.Machine) bool {
		node, err := t.kube.CoreV1().Nodes().Get(ctx, before.Name, metav1.GetOptions{})
		return err == nil && node.Status.NodeInfo.BootID != system.BootID && isUsable(m) &&
			slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
			})
	})
}

func (t *trialRun) destroy(ctx context.Context) error {
	machines, options := t.remuda.Machines(t.namespace), metav1.DeleteOptions{}
	if t.machine.UID != "" {
		options.Preconditions = metav1.NewUIDPreconditions(string(t.machine.UID))
	}
	asking, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	err := t.until(asking, func() (bool, error) {
		err := machines.Delete(asking, t.machine.Name, options)
		return err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsForbidden(err), err
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%w; the instance may still run, so delete the Machine %s yourself", err, t.machine.Name)
	}
	err = t.until(ctx, func() (bool, error) {
		m, err := machines.Get(ctx, t.machine.Name, metav1.GetOptions{})
		if err != nil {
			return apierrors.IsNotFound(err), err
		}
		return false, firstWait(m)
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("%w; the Machine %s is still being deleted", err, t.machine.Name)
}

// findLeftovers relies on the provider for disks and network interfaces: the Machine goes only once it has found none.
func (t *trialRun) findLeftovers(ctx context.Context) error {
	spec := t.machine.Spec
	if spec.Key == "" {
		return nil // it was never created
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(t.watch):
	}
	account, err := t.remuda.CloudAccounts().Get(ctx, t.account.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	claims, err := t.remuda.IPClaims().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	nodes, err := t.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + spec.InstanceName})
	if err != nil {
		return err
	}
	return leftovers(spec.Key, account, claims.Items, nodes.Items)
}

func leftovers(key string, account *v1beta1.CloudAccount, claims []v1beta1.IPClaim, nodes []corev1.Node) (err error) {
	if !meta.IsStatusConditionTrue(account.Status.Conditions, v1beta1.ConditionReady) {
		err = errors.New("the account is not Ready, so its instances are unknown")
	}
	if slices.ContainsFunc(account.Status.Orphans, func(o v1beta1.Orphan) bool { return o.Key == key }) {
		err = errors.Join(err, errors.New("the cloud still lists an instance; see kubectl remuda orphans"))
	}
	if slices.ContainsFunc(claims, func(c v1beta1.IPClaim) bool { return c.Spec.Key == key && c.Spec.FreedAt == nil }) {
		err = errors.Join(err, errors.New("an address is still claimed"))
	}
	if len(nodes) > 0 {
		err = errors.Join(err, errors.New("the Node still exists"))
	}
	return err
}
