package vsphere

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// classify gives an error its kind, by the type of its fault. Messages differ by version and language.
func classify(err error) error {
	if _, typed := errors.AsType[*cloud.Error](err); err == nil || typed {
		return err
	}
	kind := cloud.Transient
	fault.In(err, func(f types.BaseMethodFault, _ string, _ []types.LocalizableMessage) bool {
		switch f := f.(type) {
		case *types.InvalidLogin, *types.NotAuthenticated:
			kind = cloud.Unauthorized
		case *types.NoPermission:
			kind = cloud.Unauthorized
			err = fmt.Errorf("%w (needs the privilege %s)", err, f.PrivilegeId)
		case types.BaseInsufficientResourcesFault, *types.NoDiskSpace, types.BaseNoCompatibleHost, *types.NoActiveHostInCluster:
			kind = cloud.NoCapacity
		}
		return kind != cloud.Transient
	})
	return &cloud.Error{Kind: kind, Err: err}
}

// classifyClone also knows the faults by which vCenter rejects the VM that a clone request describes.
func classifyClone(err error) error {
	typed := classify(fmt.Errorf("cloning the template: %w", err))
	if cloud.KindOf(typed) != cloud.Transient {
		return typed
	}
	var rejected bool
	fault.In(err, func(f types.BaseMethodFault, _ string, _ []types.LocalizableMessage) bool {
		switch f.(type) {
		case types.BaseInvalidVmConfig, types.BaseNotEnoughCpus, *types.MemorySizeNotSupported, *types.MemorySizeNotSupportedByDatastore,
			*types.NumVirtualCoresPerSocketNotSupported, *types.FileTooLarge, *types.InvalidName:
			rejected = true
		}
		return rejected
	})
	if rejected {
		return cloud.Errorf(cloud.InvalidConfig, "%w", typed)
	}
	return typed
}

// lookupError explains why the object that a field names was not found.
func lookupError(field string, err error) error {
	if _, missing := errors.AsType[*find.NotFoundError](err); missing {
		return cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.%s: %w", field, err)
	}
	return fmt.Errorf("looking up provider.vsphere.%s: %w", field, err)
}

// statusErrors turns the HTTP statuses that carry no fault into typed errors. The SDK would drop their
// Retry-After, or quote their bodies.
type statusErrors struct{ next http.RoundTripper }

type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("HTTP %d %s", int(e), http.StatusText(int(e)))
}

func (s statusErrors) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := cmp.Or(s.next, http.DefaultTransport).RoundTrip(request)
	if err != nil || reply.StatusCode < http.StatusBadRequest || reply.StatusCode == http.StatusInternalServerError {
		return reply, err
	}
	_ = reply.Body.Close()
	return nil, cloud.FromHTTP(reply.StatusCode, reply.Header, statusError(reply.StatusCode))
}

func hasStatus(err error, status int) bool { return errors.Is(err, statusError(status)) }
