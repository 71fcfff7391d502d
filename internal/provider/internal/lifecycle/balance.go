package lifecycle

import (
	"context"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Balance puts the Ref's instance in load balancers, or takes it out, for clouds whose balancers drop
// an instance that is destroyed. set takes one balancer a step towards that.
func Balance[T, B any](ctx context.Context, s *Driver[T], ref cloud.Ref, balancers []B, member bool,
	set func(ctx context.Context, server Server[T], balancer B, member bool) (done bool, err error),
) (cloud.Progress, error) {
	if len(balancers) == 0 {
		return cloud.Progress{Done: true}, nil
	}
	read := s.Current
	if member {
		read = s.Existing
	}
	server, err := read(ctx, ref)
	if err != nil || server == nil {
		return cloud.Progress{Done: err == nil}, err
	}
	for _, balancer := range balancers {
		done, err := set(ctx, *server, balancer, member)
		if !member && restapi.NotFound(err) {
			continue
		}
		if err != nil || !done {
			return cloud.Wait(s.poll/2, ""), err
		}
	}
	return cloud.Progress{Done: true}, nil
}
