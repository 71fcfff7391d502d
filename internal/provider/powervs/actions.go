package powervs

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/IBM-Cloud/power-go-client/power/models"

	"github.com/remuda-io/remuda/internal/provider/internal/ibm"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Destroy implements lifecycle.Client. The boot volume is deleted with the instance. Other volumes are
// persistent volumes, and stay.
func (w *workspace) Destroy(ctx context.Context, s server) error {
	err := w.api.JSON(ctx, http.MethodDelete, ibm.Path("pvm-instances", s.ID)+"?delete_data_volumes=false", nil, nil)
	building := restapi.IsStatus(err, http.StatusConflict) && s.State == v1beta1.InstanceStarting
	if restapi.IgnoreNotFound(err) == nil || restapi.IsStatus(err, http.StatusGone) || building {
		return nil
	}
	return fmt.Errorf("deleting instance %s: %w", s.Name, err)
}

// DeleteDependents implements lifecycle.Client. The account keeps tags that nothing has, up to a limit. The tagging
// service does not delete one that is in use, and none is worth keeping a Machine for.
func (w *workspace) DeleteDependents(ctx context.Context, ref cloud.Ref, _ []server) (bool, error) {
	for _, tag := range plainTags.Spent(ref.Identity) {
		err := w.tagging.Call(ctx, http.MethodDelete, ibm.Path("v3", "tags", tag), url.Values{"tag_type": {"user"}}, nil, nil)
		rejected := restapi.IsStatus(err, http.StatusBadRequest) || restapi.IsStatus(err, http.StatusForbidden)
		if restapi.IgnoreNotFound(err) != nil && !rejected {
			return false, fmt.Errorf("deleting the tag %s: %w", tag, err)
		}
	}
	return true, nil
}

// Restart implements lifecycle.Client.
func (w *workspace) Restart(ctx context.Context, s server) error {
	action := models.PVMInstanceActionActionHardDashReboot
	if s.State == v1beta1.InstanceStopped {
		action = models.PVMInstanceActionActionStart
	}
	if err := w.api.JSON(ctx, http.MethodPost, ibm.Path("pvm-instances", s.ID, "action"), models.PVMInstanceAction{Action: &action}, nil); err != nil {
		return fmt.Errorf("asking instance %s to %s: %w", s.Name, action, err)
	}
	return nil
}
