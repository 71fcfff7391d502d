package simulated

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Settings are how the cloud behaves for one account. The zero value is quick, roomy and well-behaved.
type Settings struct {
	// CallDelay is added to each call. The others are how long the cloud's tasks take.
	CallDelay, CreateDelay, DeleteDelay time.Duration
	// ListLag hides a new instance from List calls. The provider promises no more than MaxListLag.
	ListLag time.Duration
	// PageSize is the most instances on a page. The default is 1,000.
	PageSize int

	// Capacity limits the instances of a zone and size, and Quota those of the account.
	Capacity []Capacity
	Quota    *int
	// MissingImages do not exist. Every other image does.
	MissingImages []string

	// Password, if set, must be the key "password" of the account's Secret.
	Password string
	// NonIdempotent makes a repeated create give a second instance.
	NonIdempotent bool
	// EmptyListings makes List calls succeed, with nothing in them.
	EmptyListings bool
	// LoseEvery replaces the reply to every nth create or delete with an error, after it has taken effect.
	LoseEvery int
	// Throttle rejects every call, with this Retry-After.
	Throttle time.Duration
	// Unavailable fails every call at once. Dead leaves it unanswered until the settings change.
	Unavailable, Dead bool
}

// Capacity is the most instances that a zone has capacity for, of one size. An empty zone or size matches all.
type Capacity struct {
	Zone, Size string
	Instances  int
}

// Instance is a simulated machine.
type Instance struct {
	Account, ID, Name string
	Tags              map[string]string
	Size, Image       string
	Zone              string `json:",omitempty"`
	Spot              bool   `json:",omitempty"`
	State             v1beta1.InstanceState
	Addresses         []corev1.NodeAddress
	LoadBalancers     []string `json:",omitempty"`
	Interrupted       bool     `json:",omitempty"`
	// Reboots counts restarts, and starts after a stop.
	Reboots int `json:",omitempty"`
	// Console is what the guest has written to its console.
	Console string `json:",omitempty"`
	Created time.Time
	// Until is when the state Starting or Terminating ends.
	Until time.Time `json:",omitzero"`
}

// ProviderID returns what the instance's Node has as its providerID.
func (i *Instance) ProviderID() string { return providerIDPrefix(i.Account) + i.ID }

func providerIDPrefix(account string) string { return "simulated://" + account + "/" }

// Event is a line in the cloud's own record of an account.
type Event struct {
	Time          time.Time
	Action        Action
	ID, Name, Key string
	// Live counts the account's instances after the event, those being deleted included.
	Live int
}

// Action is what happened to an instance.
type Action string

// The actions of events.
const (
	// Created is a create through the cloud's API, and Planted one through the Control.
	Created Action = "Created"
	Planted Action = "Planted"
	// Deleting is a delete through the cloud's API, and Deleted its end.
	Deleting Action = "Deleting"
	Deleted  Action = "Deleted"
	// Destroyed is a delete through the Control.
	Destroyed Action = "Destroyed"
	Rebooted  Action = "Rebooted"
	// Joined and Left are changes to an instance's load balancers.
	Joined Action = "Joined"
	Left   Action = "Left"
)

type createRequest struct {
	Instance Instance
	UserData []byte
}

type page struct {
	Instances []Instance
	Next      string
}

// problem is the body of an error.
type problem struct {
	status        int
	Code, Message string
}

func (p *problem) Error() string { return p.Message }

const (
	codeNotFound   = "NotFound"
	codeInvalid    = "Invalid"
	codeNoCapacity = "NoCapacity"
	codeQuota      = "Quota"
)
