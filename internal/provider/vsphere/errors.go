package vsphere

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/vim25/soap"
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
		case *types.GenericDrsFault:
			// DRS says so when its hosts give different reasons.
			if slices.ContainsFunc(f.HostFaults, lacksResources) {
				kind = cloud.NoCapacity
			}
		}
		return kind != cloud.Transient
	})
	return &cloud.Error{Kind: kind, Err: err}
}

func lacksResources(host types.LocalizedMethodFault) bool {
	return host.Fault != nil && cloud.KindOf(classify(soap.WrapVimFault(host.Fault))) == cloud.NoCapacity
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
	defer func() { _ = reply.Body.Close() }()
	// The REST API names a missing privilege in these messages.
	var body struct {
		Value struct {
			Messages []struct {
				Text string `json:"default_message"`
			}
		}
	}
	_ = json.NewDecoder(io.LimitReader(reply.Body, 64<<10)).Decode(&body) // the status alone will do
	err = statusError(reply.StatusCode)
	for _, message := range body.Value.Messages {
		err = fmt.Errorf("%w: %s", err, message.Text)
	}
	return nil, cloud.FromHTTP(reply.StatusCode, reply.Header, err)
}

func hasStatus(err error, status int) bool { return errors.Is(err, statusError(status)) }
