package store

import (
	"maps"
	"slices"

	"github.com/remuda-io/remuda/internal/installation"
)

// action is what an API server does about its member.
type action int

const (
	// run starts the member on the disk, or leaves it running.
	run action = iota
	// join asks the leader for a new member, and starts that with an empty disk.
	join
	// found starts the generation that is on order.
	found
	// adopt records the data on the disk, of which the ConfigMap knows nothing.
	adopt
	// orderEmpty and orderFromDisk have this member found a new generation.
	orderEmpty
	orderFromDisk
	// awaitData waits, because the installation's data is somewhere else.
	awaitData
	// awaitAdministrator waits, because the disk contains data that may be the only copy of something.
	awaitAdministrator
)

// decide says what the member of a name does with its disk. Each order is a compare-and-swap on the Record, so of
// several members that decide on one, one succeeds.
func decide(name string, d disk, record *installation.Record) (action, installation.Disk) {
	s := &record.Store
	state := stateOf(d, s)
	switch {
	case s.Generation == "" && d.hasData:
		return adopt, state
	case s.Generation == "" && record.StoreID != "":
		return awaitData, state
	case s.Generation == "":
		return orderEmpty, state
	case state == installation.DiskCurrent:
		return run, state
	case s.Founder == name:
		return found, state
	case d.hasData && len(s.Members) == 1 && s.Members[0].Name == name:
		// Someone has put other data in the place of the only member's, such as a snapshot. No quorum is overruled.
		return orderFromDisk, state
	case state == installation.DiskForeign:
		return awaitAdministrator, state
	case !d.hasData && len(s.Members) > 0 && !slices.ContainsFunc(s.Members, func(m installation.Member) bool {
		return m.Name != name && s.Reports[m.Name].Disk != installation.DiskEmpty
	}):
		return orderEmpty, state
	}
	return join, state
}

func stateOf(d disk, s *installation.Store) installation.Disk {
	_, listed := s.Member(d.ID)
	switch {
	case !d.hasData:
		return installation.DiskEmpty
	case d.Generation == s.Generation && d.Generation != "" && (listed || d.ID == 0 || s.Index <= d.Since):
		return installation.DiskCurrent
	case (d.Generation == s.Generation && d.Generation != "") || slices.Contains(s.Supersedes, d.Generation):
		return installation.DiskOutdated
	}
	return installation.DiskForeign
}

// change is a step that the leader can take.
type change struct {
	verb   string
	member installation.Member
}

const (
	remove  = "remove"
	add     = "add"
	promote = "promote"
)

// changes returns the steps that are due, the most urgent first. leaving contains the names whose Nodes are gone, or
// about to be. etcd itself rejects a step that would cost it its quorum.
func changes(members []installation.Member, reports map[string]installation.Report, leaving map[string]bool) []change {
	voters := 0
	for _, m := range members {
		if !m.Learner {
			voters++
		}
	}
	var dead, added, promoted, left []change
	replaced := map[uint64]bool{}
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		r := reports[name]
		if !r.Joining || r.URL == "" || leaving[name] || slices.ContainsFunc(members, func(m installation.Member) bool { return m.ID == r.ID }) {
			continue
		}
		// A member whose disk or address the newcomer has taken goes first, so that no ID is ever used by two logs.
		free := true
		for _, m := range members {
			if m.Name == name || m.URL == r.URL {
				free, replaced[m.ID] = false, true
			}
		}
		if free {
			added = append(added, change{add, installation.Member{Name: name, ID: r.ID, URL: r.URL, Learner: true}})
		}
	}
	for _, m := range members {
		switch r := reports[m.Name]; {
		case !m.Learner && voters == 1:
		case replaced[m.ID]:
			dead = append(dead, change{remove, m})
		case leaving[m.Name]:
			left = append(left, change{remove, m})
		case m.Learner && r.ID == m.ID && r.Disk == installation.DiskCurrent:
			promoted = append(promoted, change{promote, m})
		}
	}
	return slices.Concat(dead, added, promoted, left)
}
