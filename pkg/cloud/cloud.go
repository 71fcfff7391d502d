// Package cloud is the contract between Remuda and a provider. A provider knows its cloud and
// nothing of Kubernetes clients; rate limits, retries, the shared inventory and metrics are Remuda's.
package cloud

import (
	"context"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Provider is one sort of cloud.
type Provider interface {
	// Connect checks the account's settings and returns its Cloud. It may log in. The context covers
	// only this call. Credentials come from the account alone, never from the environment.
	Connect(context.Context, Account) (Cloud, error)
	Traits() Traits
}

// Cloud serves one account. Its methods are called concurrently, though never two at once for one
// key, apart from ConsoleOutput, and none waits for a task of the cloud.
type Cloud interface {
	// Ensure takes the next steps towards a complete, running instance, and is called until it is done.
	// It tags whatever it creates, in the call that creates it, and picks up what an earlier call left. It
	// creates no instance while Ref.Observed is set.
	Ensure(context.Context, Ref, Boot) (Progress, error)
	// Delete takes the next steps towards removing the instance and its dependent resources, and is done
	// when all are gone, also if there never was an instance. It removes only what carries the Ref's
	// installation and key, and, if Ref.ProviderID is set, no other instance than that one. It must
	// not depend on the image, or anything else that the config names, still existing.
	Delete(context.Context, Ref) (Progress, error)
	// List returns all of the installation's instances, or an error. It never returns a part.
	List(context.Context, Filter) ([]Instance, error)
	// Shape returns the size of the instance that the config describes. Every default is filled in.
	Shape(context.Context, *v1beta1.ProviderSpec) (Shape, error)
}

// Traits are the fixed facts about a cloud. Zero values of the limits get cautious defaults.
type Traits struct {
	// IdempotentCreate is true if the cloud itself prevents a second instance, by a client token or a
	// unique name. Otherwise Remuda does not repeat an Ensure whose outcome it does not know until
	// List calls have had ListLag to show the instance, and the Cloud must be a DuplicateRemover.
	IdempotentCreate bool
	// ListLag is the longest that a new instance may be missing from List.
	ListLag time.Duration

	RequestsPerMinute, Burst, MaxCreatesInFlight int
	// CreatesPerMinute and CreateBurst pace the first call of each create, where the cloud limits creates more than
	// other calls. Zero is no limit.
	CreatesPerMinute, CreateBurst int
	// ListInterval is the time between List calls at rest, and BusyListInterval while work is in flight.
	ListInterval, BusyListInterval time.Duration

	// MaxUserData is the most bytes that Boot.UserData may contain, before any base64. Zero is no limit.
	MaxUserData int
	// GzipUserData is true if the cloud passes binary user data through, so that it may be compressed.
	GzipUserData bool
}

// Progress is the outcome of a step.
type Progress struct {
	Done bool
	// Instance is the instance, as far as it is known. Ensure and Adopt must set it when done.
	Instance *Instance
	// RetryAfter is when to call again. A change to the instance in the inventory brings the call forward.
	RetryAfter time.Duration
	// Resume comes back in the next call's Ref, and survives errors other than NoCapacity and Quota. It
	// is lost in a restart, which must lose nothing.
	Resume string
}

// Wait is the Progress of a step that is not done.
func Wait(retryAfter time.Duration, resume string) Progress {
	return Progress{RetryAfter: retryAfter, Resume: resume}
}

// Adopter is a Cloud that can take over an instance that something else created.
type Adopter interface {
	// Adopt tags the instance Ref.ProviderID, and the dependent resources that should be deleted with it, without
	// disturbing it. It returns InvalidConfig if there is no such instance, or it carries another key.
	Adopt(context.Context, Ref) (Progress, error)
}

// Releaser is a Cloud that can give an instance up.
type Releaser interface {
	// Release removes the Ref's tags from the instance Ref.ProviderID without disturbing it, so that List lacks it and
	// Adopt takes it. It is done if the instance is gone, or is not the Ref's. With handBack, it also puts back any mark
	// of another system that Adopt has removed.
	Release(ctx context.Context, ref Ref, handBack bool) (Progress, error)
}

// Finder is a Cloud whose List can miss an instance, as numbered pages do when they shift.
type Finder interface {
	// FindInstance reads the instance Ref.ProviderID itself. It returns nil if that is gone, or lacks the Ref's tags.
	FindInstance(context.Context, Ref) (*Instance, error)
}

// Rebooter is a Cloud that can restart an instance, and start one that is stopped.
type Rebooter interface {
	Reboot(context.Context, Ref) error
}

// ConsoleReader is a Cloud that keeps what an instance writes to its serial console.
type ConsoleReader interface {
	// ConsoleOutput returns that text, or at least its last MaxConsoleBytes. It reads only an instance that carries
	// the Ref's tags. Remuda removes secrets from the text.
	ConsoleOutput(context.Context, Ref) ([]byte, error)
}

// MaxConsoleBytes is how much of the end of a console's output is shown.
const MaxConsoleBytes = 128 << 10

// Checker is a Cloud that can tell whether Ensure would find what a config names.
type Checker interface {
	// Check creates and changes nothing. It lists in a word each what it has found in order, such as "image" and
	// "network". The Ref is that of no Machine.
	Check(context.Context, Ref) (checked []string, err error)
}

// Catalogue is a Cloud whose instances come in fixed sizes.
type Catalogue interface {
	// Sizes returns those that the account can use, by the names that a config gives. Prices and disks may be left out.
	Sizes(context.Context) (map[string]Shape, error)
}

// LoadBalancer is a Cloud that can put an instance in the load balancers that its config names. Both
// methods are idempotent, and are done at once if it names none. Delete also leaves them.
type LoadBalancer interface {
	JoinLoadBalancers(context.Context, Ref) (Progress, error)
	LeaveLoadBalancers(context.Context, Ref) (Progress, error)
}

// UserDataWithdrawer is a Cloud that serves user data to whoever asks, until its instance has joined.
type UserDataWithdrawer interface {
	// WithdrawUserData is called until it is done, and does not disturb the instance.
	WithdrawUserData(context.Context, Ref) (Progress, error)
}

// DuplicateRemover is a Cloud that can remove a second instance of a key, and nothing else of that key.
type DuplicateRemover interface {
	RemoveDuplicate(ctx context.Context, ref Ref, duplicate Instance) error
}

// Closer is a Cloud that has a session.
type Closer interface {
	Close(context.Context) error
}

// IDNormalizer is a Provider whose providerIDs have several spellings.
type IDNormalizer interface {
	// NormalizeProviderID maps all spellings of one ID to one string, and returns other text unchanged.
	NormalizeProviderID(string) string
}
