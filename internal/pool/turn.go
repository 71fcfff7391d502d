package pool

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// turnLength is how long one pool keeps the others from a version, by trying it or by having failed with it.
	turnLength = time.Hour
	// maxTriedNamespaces bounds VersionTrial.NamespaceHashes.
	maxTriedNamespaces = 256
)

// candidate is a pool that could try a new version of a class, BootImage or profile.
type candidate struct {
	uid       types.UID
	namespace string
	// restartAt is that of a deployment, or zero.
	restartAt time.Time
}

// turnAt returns from when the pool may take the next turn. A namespace that has had one waits twice as long, so
// no tenant can keep a version from the others, however many pools it has.
func (c candidate) turnAt(status *v1beta1.VersionStatus) time.Time {
	switch trial := status.Trial; {
	case trial == nil:
		return time.Time{}
	case slices.Contains(trial.NamespaceHashes, meaning.Hash(c.namespace)):
		return trial.Since.Add(2 * turnLength)
	default:
		return trial.Since.Add(turnLength)
	}
}

// holds reports whether the pool is the latest to have taken a turn, and has not failed.
func (c candidate) holds(status *v1beta1.VersionStatus) bool {
	return status.State == v1beta1.VersionOnTrial && status.Trial != nil && status.Trial.PoolUID == c.uid
}

// insists reports whether the pool was restarted after the version failed. It then tries beside the turns, and so
// holds nobody up.
func (c candidate) insists(status *v1beta1.VersionStatus, now time.Time) bool {
	return status.State == v1beta1.VersionFailed && status.Trial != nil && !c.restartAt.Before(status.Trial.Since.Time) && !c.restartAt.After(now)
}

// take gives the pool the turn.
func (c candidate) take(status *v1beta1.VersionStatus, now time.Time) {
	var tried []string
	if status.Trial != nil {
		tried = status.Trial.NamespaceHashes
	}
	if own := meaning.Hash(c.namespace); !slices.Contains(tried, own) {
		tried = append(slices.Clone(tried[max(0, len(tried)+1-maxTriedNamespaces):]), own)
	}
	status.State = v1beta1.VersionOnTrial
	status.Trial = &v1beta1.VersionTrial{PoolUID: c.uid, Since: metav1.NewTime(now).Rfc3339Copy(), NamespaceHashes: tried}
}

// giveUp ends the turn in failure. A pool that was slow to fail gains no time by it.
func giveUp(status *v1beta1.VersionStatus, now time.Time) {
	status.State = v1beta1.VersionFailed
	if underWay(status.Trial, now) {
		status.Trial.Since = metav1.NewTime(now).Rfc3339Copy()
	}
}

func underWay(trial *v1beta1.VersionTrial, now time.Time) bool {
	return trial != nil && now.Before(trial.Since.Add(turnLength))
}
