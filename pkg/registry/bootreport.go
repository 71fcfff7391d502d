package registry

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/remuda-io/remuda/pkg/apis/machine/redact"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

// A boot has about a dozen steps, and a failed one is retried every ten seconds.
const (
	bootReportBurst    = 20
	bootReportInterval = 10 * time.Second
	maxBootOutput      = 2048
)

// bootReports records what booting machines report.
type bootReports struct {
	// limiters go by the Machine's key.
	*limiters
}

func newBootReports() *bootReports {
	return &bootReports{newLimiters(bootReportInterval, bootReportBurst)}
}

func (b *bootReports) record(ctx context.Context, m *v1beta1.Machine, report *v1beta1.BootReportRequest) error {
	if err := checkBootingMachine(ctx, m); err != nil {
		return apierrors.NewForbidden(v1beta1.Resource("machines/bootreport"), m.Name, err)
	}
	if errs := validation.ValidateBootReport(report); len(errs) > 0 {
		return apierrors.NewInvalid(groupVersion.WithKind("BootReportRequest").GroupKind(), m.Name, errs)
	}
	if !b.allow(m.Spec.Key) {
		return apierrors.NewTooManyRequests("too many boot reports", int(bootReportInterval.Seconds()))
	}
	status := &v1beta1.BootStatus{Step: report.Step, Failed: report.Failed, ReportedAt: metav1.Now()}
	if report.Failed {
		status.Output = printable(report.Output)
	}
	if last := m.Status.Boot; last == nil || last.Step != status.Step || last.Failed != status.Failed || last.Output != status.Output {
		m.Status.Boot = status
	}
	return nil
}

// checkBootingMachine says why the caller is not the Machine's own instance on its way to joining. The cluster
// accepts a token for some seconds after it has been revoked.
func checkBootingMachine(ctx context.Context, m *v1beta1.Machine) error {
	if user, ok := request.UserFrom(ctx); !ok || !slices.Contains(user.GetGroups(), v1beta1.BootstrapGroupOf(m.Spec.Key)) {
		return errors.New("only the Machine's own bootstrap token may do this")
	}
	if m.Status.NodeRef != nil {
		return errors.New("the Machine has joined")
	}
	return nil
}

// printable returns the end of a step's output, without secrets or anything that would steer a terminal.
func printable(output []byte) string { return redact.Tail(string(output), maxBootOutput) }
