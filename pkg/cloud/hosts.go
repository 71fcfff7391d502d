package cloud

import (
	"context"
	"errors"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Hosts are an account's Host objects. For a provider whose computers have nowhere to keep tags, the
// claims on them are the record of what exists.
type Hosts interface {
	// List returns them as they are now, never from a cache.
	List(context.Context) ([]v1beta1.Host, error)
	// SetClaim replaces a Host's claim, or with nil frees it, and updates the Host that it is given. It
	// returns ErrHostChanged if someone else has written the Host since it was read.
	SetClaim(context.Context, *v1beta1.Host, *v1beta1.HostClaim) error
	// OfferJoinCommand shows administrators the command, a secret, to run on a claimed Host. An empty
	// command withdraws it.
	OfferJoinCommand(ctx context.Context, host *v1beta1.Host, command string) error
}

// ErrHostChanged means that a claim lost a race.
var ErrHostChanged = errors.New("the Host has changed since it was read")

// HostProviderID names one use of a Host, so that its next Machine has another.
func HostProviderID(provider, host, key string) string {
	return strings.ToLower(provider) + "://" + host + "/" + key
}
