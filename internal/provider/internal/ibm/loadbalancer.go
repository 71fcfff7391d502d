package ibm

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// balancerPoll is long because a load balancer takes about a minute over each change.
const balancerPoll = 15 * time.Second

// Pool is a place in an application load balancer. Without Pool and Port it stands for the default
// pool of each listener, on that listener's port.
type Pool struct {
	// Balancer and Pool are names or IDs.
	Balancer, Pool string
	Port           int32
}

type balancer struct {
	Reference
	Status string `json:"provisioning_status"`
	Pools  []Reference
}

type member struct {
	ID     string `json:"id,omitempty"`
	Port   int32  `json:"port"`
	Target struct {
		Address string `json:"address"`
	} `json:"target"`
}

// SetMembership puts an address in the pools, or takes it out. A load balancer accepts one change at a
// time, so each call starts the first that is needed, and is done when none is.
func SetMembership(ctx context.Context, vpc *Client, pools []Pool, address string, wanted bool) (cloud.Progress, error) {
	balancers, err := List[balancer](ctx, vpc, "load_balancers", nil)
	if err != nil {
		return cloud.Progress{}, fmt.Errorf("listing the load balancers: %w", err)
	}
	for _, pool := range pools {
		i := slices.IndexFunc(balancers, func(b balancer) bool { return b.Is(pool.Balancer) })
		if i < 0 && wanted {
			return cloud.Progress{}, fmt.Errorf("there is no load balancer %s", pool.Balancer)
		}
		if i < 0 {
			continue
		}
		settled, err := balancers[i].set(ctx, vpc, pool, address, wanted)
		// Another Machine's change came first.
		if err != nil && !restapi.IsStatus(err, http.StatusConflict) {
			return cloud.Progress{}, fmt.Errorf("the load balancer %s: %w", pool.Balancer, err)
		}
		if !settled {
			return cloud.Wait(balancerPoll, ""), nil
		}
	}
	return cloud.Progress{Done: true}, nil
}

func (b balancer) set(ctx context.Context, vpc *Client, pool Pool, address string, wanted bool) (settled bool, _ error) {
	places, err := b.places(ctx, vpc, pool)
	if err != nil {
		return false, err
	}
	if len(places) == 0 && wanted {
		return false, fmt.Errorf("it has no such pool (%q)", pool.Pool)
	}
	for _, place := range places {
		path := Path("load_balancers", b.ID, "pools", place.Pool, "members")
		var reply struct{ Members []member }
		if err := vpc.Call(ctx, http.MethodGet, path, nil, nil, &reply); err != nil {
			return false, err
		}
		i := slices.IndexFunc(reply.Members, func(m member) bool { return m.Target.Address == address && m.Port == place.Port })
		switch {
		case (i >= 0) == wanted:
		case b.Status == "failed":
			return false, fmt.Errorf("its status is %s, so its members cannot be changed", b.Status)
		case b.Status != "active":
			return false, nil
		case wanted:
			entry := member{Port: place.Port}
			entry.Target.Address = address
			return false, vpc.Call(ctx, http.MethodPost, path, nil, entry, nil)
		default:
			return false, restapi.IgnoreNotFound(vpc.Call(ctx, http.MethodDelete, path+Path(reply.Members[i].ID), nil, nil, nil))
		}
	}
	return true, nil
}

// places returns the pools that exist of those meant, by ID and with their ports.
func (b balancer) places(ctx context.Context, vpc *Client, pool Pool) (places []Pool, _ error) {
	if pool.Pool != "" {
		if i := slices.IndexFunc(b.Pools, func(p Reference) bool { return p.Is(pool.Pool) }); i >= 0 {
			places = []Pool{{b.ID, b.Pools[i].ID, pool.Port}}
		}
		return places, nil
	}
	var reply struct {
		Listeners []struct {
			Port        int32
			DefaultPool Reference `json:"default_pool"`
		}
	}
	err := vpc.Call(ctx, http.MethodGet, Path("load_balancers", b.ID, "listeners"), nil, nil, &reply)
	for _, listener := range reply.Listeners {
		if listener.DefaultPool.ID != "" {
			places = append(places, Pool{b.ID, listener.DefaultPool.ID, listener.Port})
		}
	}
	return places, err
}
