package registry

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/utils/lru"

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
	mu sync.Mutex
	// limiters contains a *rate.Limiter by Machine key.
	limiters *lru.Cache
}

func newBootReports() *bootReports { return &bootReports{limiters: lru.New(4096)} }

func (b *bootReports) record(ctx context.Context, m *v1beta1.Machine, report *v1beta1.BootReportRequest) error {
	machines := v1beta1.Resource("machines/bootreport")
	if user, ok := request.UserFrom(ctx); !ok || !slices.Contains(user.GetGroups(), v1beta1.BootstrapGroupOf(m.Spec.Key)) {
		return apierrors.NewForbidden(machines, m.Name, errors.New("only the Machine's own bootstrap token may report"))
	}
	if errs := validation.ValidateBootReport(report); len(errs) > 0 {
		return apierrors.NewInvalid(groupVersion.WithKind("BootReportRequest").GroupKind(), m.Name, errs)
	}
	if m.Status.NodeRef != nil {
		return apierrors.NewForbidden(machines, m.Name, errors.New("the Machine has joined"))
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

func (b *bootReports) allow(key string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	limiter, known := b.limiters.Get(key)
	if !known {
		limiter = rate.NewLimiter(rate.Every(bootReportInterval), bootReportBurst)
		b.limiters.Add(key, limiter)
	}
	return limiter.(*rate.Limiter).Allow()
}

// secretPatterns match secrets. The first group of each, if any, is the text that leads up to one.
var secretPatterns = []*regexp.Regexp{
	regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),
	regexp.MustCompile(`(?s)^.*-----END [A-Z ]*PRIVATE KEY-----`),
	regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`),
	regexp.MustCompile(`(://)[^/\s]+@`),
	regexp.MustCompile(`(?i)(\b(?:bearer|authorization: basic) +)\S+`),
	regexp.MustCompile(`(?i)((?:password|secret|token|activation_?key)["']?(?:=|: +|:")|--(?:password|activationkey) +)\S+`),
}

// printable returns the end of a step's output, without secrets or anything that would steer a terminal.
func printable(output []byte) string {
	text := strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsPrint(r) {
			return r
		}
		return -1
	}, string(output))
	for _, pattern := range secretPatterns {
		text = pattern.ReplaceAllString(text, "${1}[redacted]")
	}
	return strings.TrimSpace(strings.ToValidUTF8(text[max(0, len(text)-maxBootOutput):], ""))
}
