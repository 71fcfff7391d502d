package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// StoreStatus describes Remuda's etcd. All of it is read from the cluster, so it needs no API of Remuda's.
type StoreStatus struct {
	StoreID string `json:"storeID"`
	Hold    string `json:"hold,omitempty"`
	// Members is empty with an external etcd.
	Members []MemberStatus `json:"members"`
	// Backup is the latest in the cluster, if there is one. BackupCurrent is true if it lacks no change.
	Backup        *installation.SavedBackup `json:"backup,omitempty"`
	BackupCurrent bool                      `json:"backupCurrent"`
}

// MemberStatus describes a member, or an API server that is none.
type MemberStatus struct {
	Name string `json:"name"`
	// Role is Voter, Learner or None.
	Role string `json:"role"`
	URL  string `json:"url,omitempty"`
	// Disk and Waiting are as the API server last reported them, which a dead one cannot correct.
	Disk    installation.Disk `json:"disk,omitempty"`
	Waiting string            `json:"waiting,omitempty"`
	// Pod is Ready, NotReady or Missing. It is empty if no API server runs in a pod, or pods may not be listed.
	Pod string `json:"pod,omitempty"`
}

// Store describes Remuda's etcd.
func (c *Client) Store(ctx context.Context) (StoreStatus, error) {
	record, err := installation.Load(ctx, c.kube.CoreV1())
	if err != nil {
		return StoreStatus{}, err
	}
	manifest, _, err := installation.LoadManifest(ctx, c.kube.CoreV1())
	if err != nil {
		return StoreStatus{}, err
	}
	status := StoreStatus{StoreID: record.StoreID, Hold: record.Hold, Members: []MemberStatus{}}
	if len(manifest.Backups) > 0 {
		status.Backup = &manifest.Backups[0]
		status.BackupCurrent = status.Backup.StoreID == record.StoreID && status.Backup.Mark >= record.Mark.Count
	}
	var pods []corev1.Pod
	if list, err := c.kube.CoreV1().Pods(v1beta1.SystemNamespace).List(ctx, metav1.ListOptions{LabelSelector: v1beta1.AppNameLabel + "=remuda-apiserver"}); err == nil {
		pods = list.Items
	}
	for _, name := range names(&record.Store) {
		report := record.Store.Reports[name]
		member := MemberStatus{Name: name, Role: "None", URL: report.URL, Disk: report.Disk, Waiting: report.Waiting, Pod: podState(name, report, pods)}
		if i := slices.IndexFunc(record.Store.Members, func(m installation.Member) bool { return m.Name == name }); i >= 0 {
			if member.Role, member.URL = "Voter", record.Store.Members[i].URL; record.Store.Members[i].Learner {
				member.Role = "Learner"
			}
		}
		status.Members = append(status.Members, member)
	}
	return status, nil
}

// names returns those of the members, and of the other API servers that have reported.
func names(store *installation.Store) []string {
	all := slices.Collect(maps.Keys(store.Reports))
	for _, m := range store.Members {
		all = append(all, m.Name)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// podState knows the chart's members: they are named for their Nodes or their pods, or there is only one.
func podState(name string, report installation.Report, pods []corev1.Pod) string {
	if len(pods) == 0 {
		return ""
	}
	state := "Missing"
	for _, pod := range pods {
		if pod.Name != name && pod.Spec.NodeName != name && (report.URL != "" || len(pods) > 1) {
			continue
		}
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }) {
			return "Ready"
		}
		state = "NotReady"
	}
	return state
}

// RecoveryOptions overrule the choice of the most advanced member.
type RecoveryOptions struct {
	// From names the member whose disk to use.
	From       string
	FromBackup bool
	// Timeout is how long to wait for API servers that do not answer.
	Timeout time.Duration
}

// Recovery is how Remuda's etcd would start again.
type Recovery struct {
	Founder string
	// FromDisk is false if it starts from the backup in the cluster, or empty if there is none.
	FromDisk bool
	// Silent are the API servers that did not answer. Their disks may be more advanced.
	Silent []string

	surveyed *installation.Record
}

// PlanRecovery asks every API server that runs what its disk contains.
func (c *Client) PlanRecovery(ctx context.Context, options RecoveryOptions) (*Recovery, error) {
	survey := installation.NewID()
	if err := installation.Update(ctx, c.kube.CoreV1(), func(record *installation.Record) error {
		if len(names(&record.Store)) == 0 {
			return errors.New("no embedded etcd is on record; for an external one, see docs/backup.md")
		}
		record.Store.Survey = survey
		return nil
	}); err != nil {
		return nil, err
	}
	var record *installation.Record
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, options.Timeout, true, func(context.Context) (_ bool, err error) {
		if record, err = installation.Load(ctx, c.kube.CoreV1()); err != nil {
			return false, err
		}
		if record.Store.Survey != survey {
			return false, errChanged
		}
		return len(silent(&record.Store)) == 0, nil
	})
	if err != nil && (ctx.Err() != nil || record == nil || !wait.Interrupted(err)) {
		return nil, err
	}
	return chooseRecovery(record, options)
}

var errChanged = errors.New("the members of Remuda's etcd have changed meanwhile; look at kubectl remuda store, and try again")

func silent(store *installation.Store) []string {
	return slices.DeleteFunc(names(store), func(name string) bool { return store.Reports[name].Answer.Survey == store.Survey })
}

func chooseRecovery(record *installation.Record, options RecoveryOptions) (*Recovery, error) {
	store := &record.Store
	r := &Recovery{Silent: silent(store), surveyed: record}
	alive := slices.DeleteFunc(names(store), func(name string) bool { return slices.Contains(r.Silent, name) })
	answer := func(name string) installation.Answer { return store.Reports[name].Answer }
	switch {
	case len(alive) == 0:
		return nil, fmt.Errorf("no API server has answered; see kubectl get pods -n %s", v1beta1.SystemNamespace)
	case options.From != "" && (!slices.Contains(alive, options.From) || answer(options.From).Index == 0):
		return nil, fmt.Errorf("no API server named %s has answered that it has data; see kubectl remuda store", options.From)
	case options.From != "":
		r.Founder, r.FromDisk = options.From, true
		return r, nil
	case !options.FromBackup && slices.ContainsFunc(alive, func(name string) bool { return answer(name).Quorum }):
		return nil, errors.New("there is nothing to recover: Remuda's etcd has its quorum. To replace its data all the same, give --from-backup or --from")
	}
	// Raft's own rule: the log with the latest term, and then the longest, has every write that a majority had.
	has := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	r.Founder = slices.MaxFunc(alive, func(a, b string) int {
		x, y := answer(a), answer(b)
		return cmp.Or(cmp.Compare(has(x.Index > 0), has(y.Index > 0)), cmp.Compare(has(x.Generation == store.Generation), has(y.Generation == store.Generation)),
			cmp.Compare(x.Generation, y.Generation), cmp.Compare(x.Term, y.Term), cmp.Compare(x.Index, y.Index))
	})
	r.FromDisk = !options.FromBackup && answer(r.Founder).Index > 0
	return r, nil
}

// Recover orders a recovery, and returns the store ID that it ends.
func (c *Client) Recover(ctx context.Context, r *Recovery) (storeID string, err error) {
	was := &r.surveyed.Store
	err = installation.Update(ctx, c.kube.CoreV1(), func(record *installation.Record) error {
		now := &record.Store
		// A person may have taken long to confirm. A member that has come back since may have a quorum, or more data.
		if now.Generation != was.Generation || now.Survey != was.Survey || !slices.Equal(silent(now), r.Silent) || regained(was, now) {
			return errChanged
		}
		var replaceable []string
		for _, report := range now.Reports {
			if report.Answer.Survey == now.Survey && report.Answer.Index > 0 {
				replaceable = append(replaceable, report.Answer.Generation)
			}
		}
		storeID = record.StoreID
		record.Found(r.Founder, r.FromDisk, replaceable...)
		return nil
	})
	return storeID, err
}

// regained reports whether an API server serves that did not.
func regained(was, now *installation.Store) bool {
	for name, report := range now.Reports {
		if report.Waiting == "" && was.Reports[name].Waiting != "" {
			return true
		}
	}
	return false
}
