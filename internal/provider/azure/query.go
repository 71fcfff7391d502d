package azure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// galleryVersion is the API version of compute galleries.
const galleryVersion = "2024-03-03"

// ConsoleOutput implements cloud.ConsoleReader.
func (s *subscription) ConsoleOutput(ctx context.Context, ref cloud.Ref) ([]byte, error) {
	m, vm, err := s.ownVM(ctx, ref)
	switch {
	case err != nil:
		return nil, err
	case vm == nil:
		return nil, fmt.Errorf("there is no VM with the key %s", ref.Key)
	case !get(get(get(get(vm.Properties).DiagnosticsProfile).BootDiagnostics).Enabled):
		return nil, cloud.Errorf(cloud.InvalidConfig, "Azure keeps the console's output only of a VM whose config has bootDiagnostics")
	}
	reply, err := s.vms.RetrieveBootDiagnosticsData(ctx, m.group, m.name,
		&armcompute.VirtualMachinesClientRetrieveBootDiagnosticsDataOptions{SasURIExpirationTimeInMinutes: new(int32(5))})
	if err != nil {
		return nil, fmt.Errorf("asking for the boot diagnostics: %w", err)
	}
	output, err := s.download(ctx, get(reply.SerialConsoleLogBlobURI))
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the URL is a credential
	}
	if err != nil {
		return nil, fmt.Errorf("downloading the console's log: %w", err)
	}
	return output, nil
}

// download returns the end of a page blob, without the zeros that fill its last pages.
func (s *subscription) download(ctx context.Context, signed string) (end []byte, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, signed, nil)
	if err != nil {
		return nil, err
	}
	response, err := s.storage.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the storage account answered %s", response.Status)
	}
	for chunk := make([]byte, cloud.MaxConsoleBytes); err == nil; {
		var length int
		length, err = response.Body.Read(chunk)
		end = append(end, slices.DeleteFunc(chunk[:length], func(b byte) bool { return b == 0 })...)
		end = end[max(0, len(end)-cloud.MaxConsoleBytes):]
	}
	if errors.Is(err, io.EOF) {
		return end, nil
	}
	return nil, err
}

// Check implements cloud.Checker. It leaves out what the credential may use but not read.
func (s *subscription) Check(ctx context.Context, ref cloud.Ref) (checked []string, _ error) {
	m, err := s.locate(ref)
	if err != nil {
		return nil, err
	}
	subnet := m.nicRequest().Properties.IPConfigurations[0].Properties.Subnet
	for _, wanted := range []struct{ what, url string }{{"image", m.imageURL()}, {"network", m.manager.url(*subnet.ID, m.versions.network)}} {
		if wanted.url == "" {
			continue
		}
		switch err := m.manager.call(ctx, http.MethodGet, wanted.url, nil, nil); {
		case err == nil:
			checked = append(checked, wanted.what)
		case cloud.KindOf(err) != cloud.Unauthorized:
			return checked, rejection(fmt.Errorf("reading the %s: %w", wanted.what, err))
		}
	}
	return checked, nil
}

// imageURL is empty for an image that someone else shares. For one of the marketplace it is that of all its versions.
func (m *machine) imageURL() string {
	switch image := m.image(); {
	case image.Publisher != nil:
		return m.manager.url(fmt.Sprintf("/subscriptions/%s/providers/Microsoft.Compute/locations/%s/publishers/%s/artifacttypes/vmimage/offers/%s/skus/%s/versions",
			m.id, m.location, *image.Publisher, *image.Offer, *image.SKU), m.versions.compute)
	case image.ID == nil:
		return ""
	case hasType(*image.ID, "Microsoft.Compute/images"):
		return m.manager.url(*image.ID, m.versions.compute)
	default:
		return m.manager.url(strings.TrimSuffix(*image.ID, "/versions/latest"), galleryVersion)
	}
}
