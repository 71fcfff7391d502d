package libvirt

import (
	"errors"
	"slices"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// rejected reports whether the daemon answered with one of these errors, or with any if none is given.
func rejected(err error, codes ...virt.ErrorNumber) bool {
	answer, ok := errors.AsType[virt.Error](err)
	return ok && (len(codes) == 0 || slices.Contains(codes, virt.ErrorNumber(answer.Code)))
}

// ignore drops the errors that rejected picks.
func ignore(err error, codes ...virt.ErrorNumber) error {
	if rejected(err, codes...) {
		return nil
	}
	return err
}

// invalidIf blames these errors on the Machine's config.
func invalidIf(err error, codes ...virt.ErrorNumber) error {
	if rejected(err, codes...) {
		return &cloud.Error{Kind: cloud.InvalidConfig, Err: err}
	}
	return err
}

func classify(err error) error {
	if rejected(err, virt.ErrAuthFailed, virt.ErrAuthCancelled, virt.ErrAuthUnavailable, virt.ErrAccessDenied, virt.ErrOperationDenied) {
		return &cloud.Error{Kind: cloud.Unauthorized, Err: err}
	}
	return err
}
