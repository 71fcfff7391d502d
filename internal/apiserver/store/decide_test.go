package store

import (
	"fmt"
	"testing"

	"github.com/remuda-io/remuda/internal/installation"
)

type (
	members = []installation.Member
	reports = map[string]installation.Report
)

var three = members{{Name: "a", ID: 1, URL: "a"}, {Name: "b", ID: 2, URL: "b"}, {Name: "c", ID: 3, URL: "c"}}

func TestWhatAMemberDoesWithItsDisk(t *testing.T) {
	empty, current := installation.Report{Disk: installation.DiskEmpty}, installation.Report{Disk: installation.DiskCurrent}
	running := func(listed members, said reports) installation.Store {
		return installation.Store{Generation: "2", Supersedes: []string{"1"}, Index: 50, Members: listed, Reports: said}
	}
	data := func(generation string, id, since uint64) disk {
		return disk{Generation: generation, ID: id, Since: since, hasData: true}
	}
	for name, tc := range map[string]struct {
		disk    disk
		store   installation.Store
		storeID string
		want    action
	}{
		"a first install":                         {want: orderEmpty},
		"an empty disk after v0.1.0":              {storeID: "s", want: awaitData},
		"the disk of v0.1.0":                      {disk: data("", 0, 0), storeID: "s", want: adopt},
		"a lost ConfigMap":                        {disk: data("2", 1, 0), want: adopt},
		"a restart":                               {disk: data("2", 1, 0), store: running(three, nil), want: run},
		"a list from before it joined":            {disk: data("2", 9, 70), store: running(three, nil), want: run},
		"a member that was removed":               {disk: data("2", 9, 20), store: running(three, nil), want: join},
		"a superseded generation":                 {disk: data("1", 1, 0), store: running(three, nil), want: join},
		"an unknown generation":                   {disk: data("3", 1, 0), store: running(three, nil), want: awaitAdministrator},
		"a snapshot beside other members":         {disk: data("", 0, 0), store: running(three, nil), want: awaitAdministrator},
		"a snapshot for the only member":          {disk: data("", 0, 0), store: running(three[:1], nil), want: orderFromDisk},
		"one erased":                              {store: running(three, reports{"b": current, "c": current}), want: join},
		"two erased":                              {store: running(three, reports{"b": empty, "c": current}), want: join},
		"two erased, and one that has not spoken": {store: running(three, reports{"b": empty}), want: join},
		"all erased":                              {store: running(three, reports{"b": empty, "c": empty}), want: orderEmpty},
		"another's only member is silent":         {store: running(three[1:2], nil), want: join},
		"its own order":                           {disk: data("1", 1, 0), store: installation.Store{Generation: "2", Founder: "a"}, want: found},
		"an order that it has carried out":        {disk: data("2", 0, 0), store: installation.Store{Generation: "2", Founder: "a"}, want: run},
		"another's order":                         {store: installation.Store{Generation: "2", Founder: "b"}, want: join},
	} {
		record := &installation.Record{Store: tc.store, State: installation.State{StoreID: tc.storeID}}
		if got, _ := decide("a", tc.disk, record); got != tc.want {
			t.Errorf("%s: got the action %d, want %d", name, got, tc.want)
		}
	}
}

func TestWhatTheLeaderChanges(t *testing.T) {
	joining := func(id uint64, url string) installation.Report {
		return installation.Report{Joining: true, ID: id, URL: url}
	}
	learning := append(three[:1:1], installation.Member{Name: "d", ID: 4, URL: "d", Learner: true})
	started := reports{"d": {Disk: installation.DiskCurrent, ID: 4}}
	for name, tc := range map[string]struct {
		members members
		reports reports
		leaving string
		want    string
	}{
		"nothing":                       {three, nil, "", ""},
		"a newcomer":                    {three, reports{"d": joining(4, "d")}, "", "add 4,"},
		"one whose Node is leaving":     {three, reports{"d": joining(4, "d")}, "d", ""},
		"an erased member goes first":   {three, reports{"c": joining(4, "c")}, "", "remove 3,"},
		"so does one with its address":  {three, reports{"d": joining(4, "c")}, "", "remove 3,"},
		"a learner that has no disk":    {learning, reports{"d": joining(4, "d")}, "", ""},
		"a learner that has started":    {learning, started, "", "promote 4,"},
		"a learner whose Node leaves":   {learning, started, "d", "remove 4,"},
		"the last voter stays":          {learning, started, "a", "promote 4,"},
		"the dead go before the living": {three, reports{"c": joining(4, "c")}, "a", "remove 3,remove 1,"},
	} {
		got := ""
		for _, c := range changes(tc.members, tc.reports, map[string]bool{tc.leaving: true}) {
			got += fmt.Sprintf("%s %d,", c.verb, c.member.ID)
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
