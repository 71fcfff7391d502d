package pool

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestTheSizesOfNewMachines(t *testing.T) {
	in := func(size string) placement { return placement{Zone: "a", Size: size} }
	cpus := func(amount string) corev1.ResourceList { return corev1.ResourceList{"cpu": resource.MustParse(amount)} }
	type counts = map[placement]int
	for name, test := range map[string]struct {
		replicas int
		// The rest of a member's name is its size.
		members        string
		shares, wanted counts
		exhausted      string
		rolls          bool
		want           string
	}{
		"are the first":                  {replicas: 2, members: "a8", want: "2"},
		"are the autoscaler's":           {replicas: 3, members: "a8", wanted: counts{in("8"): 2, in("4"): 1}, want: "4 8"},
		"are those that have gone":       {replicas: 2, members: "a2", shares: counts{in("2"): 1, in("8"): 1}, want: "8"},
		"are those that are rolled out":  {replicas: 2, members: "a2 a8:old", rolls: true, want: "8"},
		"are larger, without capacity":   {replicas: 1, shares: counts{in("4"): 1}, exhausted: "4", want: "8"},
		"are smaller, if none is larger": {replicas: 1, shares: counts{in("16"): 1}, exhausted: "16", want: "2"},
		"are no longer one that is gone": {replicas: 1, shares: counts{in("32"): 1}, wanted: counts{in("32"): 1}, want: "2"},
	} {
		s := snapshot{
			replicas: test.replicas, members: members(test.members), zones: []string{"a"}, canCreate: true,
			sizes: []string{"2", "16", "8", "4"}, capacities: map[string]corev1.ResourceList{"2": cpus("2"), "4": cpus("4"), "8": cpus("8"), "16": cpus("16")},
			lastShares: test.shares, wanted: test.wanted, exhausted: map[placement]bool{in(test.exhausted): true},
		}
		for _, m := range s.members {
			m.Size = m.name[1:]
		}
		if test.rolls {
			s.rollout = &Rollout{MaxSurge: 1, Rolling: true}
		}
		var got []string
		for _, at := range decide(s, 10).create {
			got = append(got, at.Size)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
