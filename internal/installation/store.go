package installation

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// generationsKept bounds Store.Supersedes.
const generationsKept = 32

// Store describes the embedded etcd. It is a stored format.
type Store struct {
	// Generation names one raft cluster. A recovery starts the next, and a member of any other stops.
	Generation string `json:"generation,omitempty"`
	// Supersedes lists the generations whose data a member may replace with this one's.
	Supersedes []string `json:"supersedes,omitempty"`
	// Founder is the member that has yet to start this generation, or empty once it runs.
	Founder string `json:"founder,omitempty"`
	// FromDisk is true if the generation starts with the data that its founder has.
	FromDisk bool `json:"fromDisk,omitempty"`

	// Members are etcd's, as its leader saw them at the raft index Index.
	Members []Member `json:"members,omitempty"`
	Index   uint64   `json:"index,omitempty"`

	// Reports contains what each API server says of itself, by its member's name.
	Reports map[string]Report `json:"reports,omitempty"`
	// Survey asks every API server for an Answer.
	Survey string `json:"survey,omitempty"`
}

// Member is a member of the embedded etcd.
type Member struct {
	Name string `json:"name"`
	ID   uint64 `json:"id,string"`
	// URL is where the other members reach it.
	URL string `json:"url,omitempty"`
	// Node is set if its data is on that Node's disk.
	Node    string `json:"node,omitempty"`
	Learner bool   `json:"learner,omitempty"`
}

// Disk says what an API server's disk contains.
type Disk string

const (
	// DiskEmpty contains nothing. An API server withdraws this report before it writes to its disk.
	DiskEmpty Disk = "Empty"
	// DiskCurrent contains a member of this generation.
	DiskCurrent Disk = "Current"
	// DiskOutdated contains data that may be replaced: a removed member's, or a superseded generation's.
	DiskOutdated Disk = "Outdated"
	// DiskForeign contains data of unknown origin, which only an administrator may have replaced.
	DiskForeign Disk = "Foreign"
)

// Report is what an API server says of itself. It stays when that server dies.
type Report struct {
	Disk Disk `json:"disk"`
	// ID is that of its member, or with Joining the one under which it asks to be added.
	ID      uint64 `json:"id,string,omitempty"`
	Joining bool   `json:"joining,omitempty"`
	URL     string `json:"url,omitempty"`
	Node    string `json:"node,omitempty"`
	// Waiting is why it does not serve, or empty.
	Waiting string `json:"waiting,omitempty"`
	Answer  Answer `json:"answer,omitzero"`
}

// Answer shows that an API server was alive after a survey began, and how advanced its data is.
type Answer struct {
	Survey string `json:"survey"`
	// Quorum is true if its member could read through a majority.
	Quorum bool `json:"quorum,omitempty"`
	// Generation is that of its disk. Term and Index are those of the last entry in its log, or zero without one.
	Generation string `json:"generation,omitempty"`
	Term       uint64 `json:"term,omitempty"`
	Index      uint64 `json:"index,omitempty"`
}

// NewID returns letters and digits that every cloud accepts in a tag.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }

// NewGeneration returns a name that sorts after those of earlier generations.
func NewGeneration() string { return time.Now().UTC().Format("20060102T150405.000Z-") + NewID() }

// Member returns the listed member with an ID.
func (s *Store) Member(id uint64) (Member, bool) {
	if i := slices.IndexFunc(s.Members, func(m Member) bool { return m.ID == id }); i >= 0 {
		return s.Members[i], true
	}
	return Member{}, false
}

// Found orders a new generation, which supersedes the present one and any that are given. It sets the hold, unless
// this is a first install.
func (r *Record) Found(founder string, fromDisk bool, supersedes ...string) {
	if r.Store.Generation != "" {
		supersedes = append(supersedes, r.Store.Generation)
	}
	supersedes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Store.Supersedes, supersedes))))
	r.Store = Store{Generation: NewGeneration(), Supersedes: supersedes[max(0, len(supersedes)-generationsKept):], Founder: founder, FromDisk: fromDisk}
	if r.StoreID != "" && !r.Incomplete() {
		r.HoldReason, r.Hold = v1beta1.HoldRecovered, MessageRecovered
	}
}

// CauseNoSpace is the cause of a rejection because Remuda's etcd, or a namespace's share of it, is full.
const CauseNoSpace = "NoSpace"
