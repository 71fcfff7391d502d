package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/cli/backup"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	namespace = metav1.NamespaceDefault
	setName   = "bench"
)

type cluster struct{ *sandbox.Sandbox }

// createSet creates an empty set, and waits until its account is connected.
func (c *cluster) createSet(ctx context.Context, spec v1beta1.MachineSpec) error {
	set := &v1beta1.MachineSet{ObjectMeta: metav1.ObjectMeta{Name: setName}}
	set.Spec.Replicas, set.Spec.Template.Spec = new(int32), spec
	if _, err := c.Remuda.MachineV1beta1().MachineSets(namespace).Create(ctx, set, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err := until(ctx, time.Now(), func() (bool, error) {
		ready, err := c.metric(ctx, "remuda_account_ready", spec.Account)
		return ready == 1, err
	})
	return err
}

func (c *cluster) scale(ctx context.Context, replicas int) (began time.Time, err error) {
	began = time.Now()
	_, err = c.Remuda.MachineV1beta1().MachineSets(namespace).
		Patch(ctx, setName, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas), metav1.PatchOptions{})
	return began, err
}

// until returns the seconds from began until done. It spends at most a tenth of the time on asking.
func until(ctx context.Context, began time.Time, done func() (bool, error)) (float64, error) {
	for {
		asked := time.Now()
		if ok, err := done(); ok || err != nil {
			return time.Since(began).Seconds(), err
		}
		if err := sleep(ctx, min(max(20*time.Millisecond, 9*time.Since(asked)), 500*time.Millisecond)); err != nil {
			return 0, err
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// untilMachines reads the controller-manager's gauge, since listing a large fleet would slow what is being measured.
func (c *cluster) untilMachines(ctx context.Context, began time.Time, count int, phase ...string) (float64, error) {
	return until(ctx, began, func() (bool, error) {
		machines, err := c.metric(ctx, "remuda_machines", phase...)
		return int(machines) == count, err
	})
}

// metric sums those of the controller-manager's counters or gauges of a name that have all these label values.
func (c *cluster) metric(ctx context.Context, name string, values ...string) (sum float64, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.Address(sandbox.ControllerManager)+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	for _, series := range families[name].GetMetric() {
		lacks := func(value string) bool {
			return !slices.ContainsFunc(series.GetLabel(), func(label *dto.LabelPair) bool { return label.GetValue() == value })
		}
		if !slices.ContainsFunc(values, lacks) {
			sum += series.GetGauge().GetValue() + series.GetCounter().GetValue()
		}
	}
	return sum, err
}

// currentBackup waits until the backup in the cluster has lacked no change for a few seconds, and returns it.
func (c *cluster) currentBackup(ctx context.Context) (*installation.SavedBackup, error) {
	client, err := backup.New(c.Config)
	for current := 0; err == nil; err = sleep(ctx, time.Second) {
		status, err := client.Store(ctx)
		if current++; !status.BackupCurrent {
			current = 0
		}
		if err != nil || current > 5 {
			return status.Backup, err
		}
	}
	return nil, err
}

// writes counts Remuda's write requests since a time: those to Machines, and all but the leader's lease.
func (c *cluster) writes(since time.Time) (machines, all float64, err error) {
	writes, err := c.WritesSince(since)
	for _, write := range writes {
		if resource, _, _ := strings.Cut(write.Resource, "/"); resource == "machines" {
			machines++
		}
		if write.Resource != "leases" {
			all++
		}
	}
	return machines, all, err
}

// procStatus returns a figure from a component's files in /proc, so it works only on Linux.
func (c *cluster) procStatus(component, file string, figures *regexp.Regexp) (sum float64, err error) {
	pid, err := c.Processes.PID(component)
	if err != nil {
		return 0, err
	}
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		return 0, err
	}
	match := figures.FindStringSubmatch(string(content))
	if match == nil {
		return 0, fmt.Errorf("/proc/%d/%s does not match %s", pid, file, figures)
	}
	for _, figure := range match[1:] {
		value, _ := strconv.ParseFloat(figure, 64) // the patterns match only digits
		sum += value
	}
	return sum, nil
}

var (
	peakKiB = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)
	// User and system time, in hundredths of a second, are the 14th and 15th fields.
	cpuTicks = regexp.MustCompile(`\)(?: \S+){11} (\d+) (\d+) `)
)

func (c *cluster) peakMiB(component string) (float64, error) {
	kib, err := c.procStatus(component, "status", peakKiB)
	return kib / 1024, err
}

func (c *cluster) cpuSeconds(component string) (float64, error) {
	ticks, err := c.procStatus(component, "stat", cpuTicks)
	return ticks / 100, err
}
