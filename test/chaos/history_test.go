package chaos

import (
	"fmt"
	"strings"
	"testing"
)

// change is a line of a cloud's own record.
type change struct {
	id, name string
	to       state
}

type state int

const (
	gone state = iota
	created
	// leaving is still in the cloud, and serves nothing.
	leaving
)

// cloudHistory replays one cloud's record, and checks it against the promises.
type cloudHistory struct {
	instances map[string]change
	// createdAs maps each name, which ends in characters of the Machine's key, to its one instance.
	createdAs map[string]string
	// roles is set while the pools' budgets apply: not before they have filled, nor while they are emptied.
	roles  map[string]role
	broken []string
}

func newCloudHistory() *cloudHistory {
	return &cloudHistory{instances: map[string]change{}, createdAs: map[string]string{}}
}

func (l *cloudHistory) apply(c change) {
	if c.to == gone {
		delete(l.instances, c.id)
	} else {
		l.instances[c.id] = c
	}
	if first, known := l.createdAs[c.name]; known && first != c.id && c.to == created {
		l.broken = append(l.broken, fmt.Sprintf("%s got a second instance: %s after %s", c.name, c.id, first))
	}
	if c.to == created {
		l.createdAs[c.name] = c.id
	}

	pool := poolOf(c.name)
	all, serving := 0, 0
	for _, instance := range l.instances {
		if poolOf(instance.name) == pool {
			all++
			if instance.to == created {
				serving++
			}
		}
	}
	switch role := l.roles[pool]; {
	case role == steady:
		l.broken = append(l.broken, fmt.Sprintf("%s was created or destroyed, and nobody touched its pool", c.name))
	case role == rolled && all > rolledReplicas+maxSurge:
		l.broken = append(l.broken, fmt.Sprintf("with %s its pool has %d instances, beyond the surge", c.name, all))
	case role == rolled && serving < rolledReplicas-maxUnavailable:
		l.broken = append(l.broken, fmt.Sprintf("without %s its pool has %d instances, too few", c.name, serving))
	}
}

func TestTheHistoryNoticesEachBrokenPromise(t *testing.T) {
	for want, changes := range map[string][]change{
		"":                 {{"x", "a-rolled-x", created}, {"0", "a-rolled-0", leaving}, {"0", "a-rolled-0", gone}, {"1", "a-rolled-1", leaving}},
		"second instance":  {{"x", "a-churned-x", created}, {"x", "a-churned-x", gone}, {"y", "a-churned-x", created}},
		"nobody touched":   {{"s", "a-steady-s", leaving}},
		"beyond the surge": {{"0", "a-rolled-0", leaving}, {"x", "a-rolled-x", created}, {"y", "a-rolled-y", created}, {"z", "a-rolled-z", created}},
		"too few":          {{"0", "a-rolled-0", leaving}, {"1", "a-rolled-1", leaving}},
	} {
		l := newCloudHistory()
		for i := range rolledReplicas {
			l.apply(change{fmt.Sprint(i), fmt.Sprint("a-rolled-", i), created})
		}
		l.roles = map[string]role{"a-steady": steady, "a-rolled": rolled, "a-churned": churned}
		for _, c := range changes {
			l.apply(c)
		}
		if got := strings.Join(l.broken, "; "); !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
