package cli

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// checkSpace asks the API server, by a dry run, whether the namespace could store another object.
func (p *plugin) checkSpace(ctx context.Context) (string, error) {
	probe := &v1beta1.MachineHealthCheck{ObjectMeta: metav1.ObjectMeta{GenerateName: "doctor-"}}
	probe.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"doctor": "probe"}}
	_, err := p.remuda.MachineHealthChecks(p.namespace).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if cause, full := apierrors.StatusCause(err, installation.CauseNoSpace); full {
		return "", errors.New(cause.Message)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return "", warning{err}
	}
	return "the namespace " + p.namespace + " can store more", err
}
