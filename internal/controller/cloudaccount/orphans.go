package cloudaccount

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	// orphanAfter is how long, at least, the inventory must keep showing an instance without a Machine. An
	// eventually consistent inventory shows one for a while after it was deleted.
	orphanAfter     = 5 * time.Second
	orphansInStatus = 500
	removalRetry    = 2 * time.Second
)

var orphanCount = promauto.With(legacyregistry.Registerer()).NewGaugeVec(prometheus.GaugeOpts{
	Name: "remuda_orphans", Help: "Instances that carry this installation's ID and belong to no Machine.",
}, []string{"account"})

// orphans is what is remembered of one account's instances without a Machine, by providerID.
type orphans struct {
	since map[string]time.Time
	// removing keeps an orphan until its dependent resources are deleted too, which may be after it is.
	removing map[string]cloud.Instance
}

func (c *accountController) orphansOf(account string) *orphans {
	stored, _ := c.orphans.LoadOrStore(account, &orphans{removing: map[string]cloud.Instance{}})
	return stored.(*orphans)
}

// reportOrphans puts the orphans in the account's status, and records those that its spec asks to remove.
func (c *accountController) reportOrphans(cloudAccount *v1beta1.CloudAccount, connection *account.Connection) time.Duration {
	orphans, requeueAfter := c.findOrphans(cloudAccount, connection)
	orphanCount.WithLabelValues(cloudAccount.Name).Set(float64(len(orphans)))
	cloudAccount.Status.OrphanCount, cloudAccount.Status.Orphans = int32(len(orphans)), nil
	for i, orphan := range orphans {
		if i < orphansInStatus {
			entry := v1beta1.Orphan{ProviderID: orphan.ProviderID, Name: orphan.Name, Key: orphan.Key}
			if orphan.Machine != "" {
				entry.Machine = orphan.Namespace + "/" + orphan.Machine
			}
			cloudAccount.Status.Orphans = append(cloudAccount.Status.Orphans, entry)
		}
		if slices.Contains(cloudAccount.Spec.RemoveOrphans, orphan.ProviderID) {
			c.orphansOf(cloudAccount.Name).removing[orphan.ProviderID] = orphan
		}
	}
	return requeueAfter
}

// removeOrphans works on the account's requests, and takes those that are settled out of its spec. A
// request that stayed would destroy an instance that is adopted and later released.
func (c *accountController) removeOrphans(ctx context.Context, cloudAccount *v1beta1.CloudAccount, connection *account.Connection) (time.Duration, error) {
	orphans, requests := c.orphansOf(cloudAccount.Name), cloudAccount.Spec.RemoveOrphans
	maps.DeleteFunc(orphans.removing, func(id string, _ cloud.Instance) bool { return !slices.Contains(requests, id) })
	if len(requests) == 0 {
		return 0, nil
	}
	live, err := c.liveMachines(ctx, cloudAccount.Name)
	if err != nil {
		return 0, err
	}
	updated := cloudAccount.DeepCopy()
	updated.Spec.RemoveOrphans = slices.DeleteFunc(updated.Spec.RemoveOrphans, func(id string) bool {
		orphan, confirmed := orphans.removing[id]
		if !confirmed {
			_, suspected := orphans.since[id]
			return !suspected
		}
		done, err := c.removeOrphan(ctx, cloudAccount, connection, orphan, live)
		if err != nil {
			c.env.Recorder.Eventf(cloudAccount, corev1.EventTypeWarning, v1beta1.ReasonOrphanNotRemoved, "%s: %v", id, err)
		}
		return done
	})
	if len(updated.Spec.RemoveOrphans) < len(requests) {
		_, err = patch.Object(ctx, c.env.Remuda.MachineV1beta1().CloudAccounts(), cloudAccount, updated)
	}
	return removalRetry, err
}

func (c *accountController) findOrphans(cloudAccount *v1beta1.CloudAccount, connection *account.Connection) (orphans []cloud.Instance, requeueAfter time.Duration) {
	instances, listedAt := connection.Instances()
	seen := c.orphansOf(cloudAccount.Name)
	before, now := seen.since, map[string]time.Time{}
	grace := max(orphanAfter, connection.Traits().ListLag)
	for _, instance := range instances {
		if c.hasMachine(instance) {
			continue
		}
		since, known := before[instance.ProviderID]
		if !known {
			since = c.env.Clock.Now()
		}
		now[instance.ProviderID] = since
		reported := slices.ContainsFunc(cloudAccount.Status.Orphans, func(orphan v1beta1.Orphan) bool { return orphan.ProviderID == instance.ProviderID })
		switch left := since.Add(grace).Sub(c.env.Clock.Now()); {
		case reported || listedAt.After(since.Add(grace)):
			orphans = append(orphans, instance)
		case left > 0:
			requeueAfter = framework.MinRequeue(requeueAfter, left)
		default:
			connection.Refresh()
			requeueAfter = framework.MinRequeue(requeueAfter, coalesce)
		}
	}
	seen.since = now
	slices.SortFunc(orphans, func(a, b cloud.Instance) int { return strings.Compare(a.ProviderID, b.ProviderID) })
	return orphans, requeueAfter
}

// hasMachine looks in all accounts, since two may reach the same instances.
func (c *accountController) hasMachine(instance cloud.Instance) bool {
	return slices.ContainsFunc(c.env.Machines(framework.ByKey, instance.Key), func(m *v1beta1.Machine) bool { return c.isOwnedBy(m, instance) })
}

// isOwnedBy reports whether an instance is, or may yet turn out to be, the Machine's.
func (c *accountController) isOwnedBy(m *v1beta1.Machine, instance cloud.Instance) bool {
	return m.Spec.Key == instance.Key && (m.Spec.ProviderID == "" || m.Spec.ProviderID == instance.ProviderID ||
		c.connections.NormalizeProviderID(m.Spec.ProviderID) == c.connections.NormalizeProviderID(instance.ProviderID))
}

func (c *accountController) removeOrphan(ctx context.Context, cloudAccount *v1beta1.CloudAccount, connection *account.Connection, orphan cloud.Instance, live []v1beta1.Machine) (done bool, err error) {
	if c.hasMachine(orphan) || slices.ContainsFunc(live, func(m v1beta1.Machine) bool { return c.isOwnedBy(&m, orphan) }) {
		return true, nil
	}
	if c.env.Installation().Hold != "" || cloudAccount.Spec.Paused {
		return false, errors.New("nothing is destroyed while Remuda is on hold or the account is paused")
	}
	// With its providerID given, a provider leaves another instance of the key, and what that uses, alone.
	progress, err := connection.DeleteOrphan(ctx, orphan)
	if progress.Done {
		connection.Refresh()
	}
	return progress.Done, err
}
