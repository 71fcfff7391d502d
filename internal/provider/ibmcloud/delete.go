package ibmcloud

import (
	"context"
	"net/http"

	"github.com/remuda-io/remuda/internal/provider/internal/ibm"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (r *region) Destroy(ctx context.Context, s server) error {
	return restapi.IgnoreNotFound(r.vpc.Call(ctx, http.MethodDelete, ibm.Path("instances", s.ID), nil, nil, nil))
}

// DeleteDependents has nothing to do: the boot volume, the interface and its address are deleted with the instance.
func (r *region) DeleteDependents(context.Context, cloud.Ref, []server) (bool, error) {
	return true, nil
}
