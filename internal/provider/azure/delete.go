package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Delete removes the VM, and then what is left. Stack Hub leaves everything, and Azure the public
// address and whatever a failed create had created.
func (s *subscription) Delete(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	m, err := s.locate(ref)
	if err != nil {
		// An adoption that was rejected for its providerID has tagged nothing.
		return cloud.Progress{Done: true}, nil
	}
	vm, err := m.readVM(ctx)
	if err != nil {
		return cloud.Progress{}, err
	}
	if vm != nil && m.owns(vm.Tags) {
		if provisioningState(vm) != "Deleting" {
			if _, err := s.vms.BeginDelete(ctx, m.group, m.name, nil); err != nil {
				return cloud.Progress{}, fmt.Errorf("deleting the VM: %w", err)
			}
		}
		return cloud.Wait(vmPoll, ""), nil
	}
	m.foreignVM = vm != nil

	ids, err := m.sideResourceIDs(ctx)
	if err != nil {
		return cloud.Progress{}, err
	}
	// An address cannot be deleted while an interface uses it.
	addresses := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !hasType(id, typePublicIP) })
	others := slices.DeleteFunc(ids, func(id string) bool { return hasType(id, typePublicIP) })
	for _, stage := range [][]string{others, addresses} {
		if gone, err := m.deleteOwned(ctx, stage); err != nil || !gone {
			return cloud.Wait(deletePoll, ""), err
		}
	}
	err = m.removeEmptyAvailabilitySet(ctx)
	return cloud.Progress{Done: err == nil}, err
}

func hasType(id, resourceType string) bool {
	return strings.HasSuffix(strings.ToLower(path.Dir(id)), strings.ToLower("/providers/"+resourceType))
}

func (m *machine) diskIDs(withRetained bool) []string {
	ids := []string{m.resourceID(m.group, typeDisk, m.osDiskName())}
	for _, disk := range get(m.spec).DataDisks {
		if withRetained || !disk.Retain {
			ids = append(ids, m.resourceID(m.group, typeDisk, m.dataDiskName(disk)))
		}
	}
	return ids
}

// sideResourceIDs returns the names that a create uses, which need no index, and what a search by the
// key adds: the data disks of an orphan, and whatever was adopted.
func (m *machine) sideResourceIDs(ctx context.Context) ([]string, error) {
	ids := append(m.diskIDs(false), m.resourceID(m.group, typeNIC, m.nicName()))
	if m.spec == nil || m.spec.Network.PublicIP {
		ids = append(ids, m.resourceID(m.group, typePublicIP, m.publicIPName()))
	}
	filter := fmt.Sprintf("tagName eq '%s' and tagValue eq '%s'", cloud.TagKey, m.ref.Key)
	next := m.manager.url("/subscriptions/"+m.id+"/resources", m.versions.resources) + "&$filter=" + url.PathEscape(filter)
	for next != "" {
		var page struct {
			Value    []struct{ ID string }
			NextLink string
		}
		if err := m.manager.call(ctx, http.MethodGet, next, nil, &page); err != nil {
			return nil, fmt.Errorf("searching for dependent resources: %w", err)
		}
		for _, found := range page.Value {
			sort := hasType(found.ID, typeDisk) || hasType(found.ID, typeNIC) || hasType(found.ID, typePublicIP)
			if sort && !slices.ContainsFunc(ids, func(id string) bool { return strings.EqualFold(id, found.ID) }) {
				ids = append(ids, found.ID)
			}
		}
		next = page.NextLink
	}
	return slices.DeleteFunc(ids, m.isRetained), nil
}

func (m *machine) isRetained(id string) bool {
	return strings.HasPrefix(path.Base(id), m.name+"-retained-")
}

// sideResource is what disks, interfaces and addresses have in common.
type sideResource struct {
	Name       string
	Tags       map[string]string
	ManagedBy  string
	Properties struct {
		ProvisioningState               string
		VirtualMachine, IPConfiguration struct{ ID string }
	}
}

func (m *machine) urlOf(id string) string {
	switch {
	case hasType(id, typeDisk):
		return m.manager.url(id, m.versions.disks)
	case hasType(id, typeVM):
		return m.manager.url(id, m.versions.compute)
	}
	return m.manager.url(id, m.versions.network)
}

// deleteOwned deletes those of the resources that are the Machine's, and reports whether they are all deleted.
func (m *machine) deleteOwned(ctx context.Context, ids []string) (gone bool, _ error) {
	gone = true
	for _, id := range ids {
		var found sideResource
		err := m.manager.call(ctx, http.MethodGet, m.urlOf(id), nil, &found)
		if isAbsent(err) || (err == nil && !m.mayDelete(found)) {
			continue
		}
		if gone = false; err == nil && found.Properties.ProvisioningState != "Deleting" {
			err = m.manager.call(ctx, http.MethodDelete, m.urlOf(id), nil, nil)
		}
		if err != nil && !isBusy(err) {
			return false, fmt.Errorf("deleting %s: %w", path.Base(id), err)
		}
	}
	return gone, nil
}

// mayDelete wants more than the tags, which a restored copy of a disk inherits: the name must be one
// that was created or adopted for this VM, and nothing else may be using the resource.
func (m *machine) mayDelete(r sideResource) bool {
	suffix, derived := strings.CutPrefix(strings.ToLower(r.Name), strings.ToLower(m.name))
	named := (derived && derivedSuffix.MatchString(suffix)) || r.Tags[tagAdopted] == adoptionMark(m.name, r.Name)
	// A disk or interface names its VM for a little while after that has gone.
	user := cmp.Or(r.ManagedBy, r.Properties.VirtualMachine.ID, r.Properties.IPConfiguration.ID)
	free := user == "" || (!m.foreignVM && strings.EqualFold(user, m.resourceID(m.group, typeVM, m.name)))
	return m.ref.Owns(r.Tags) && named && free
}

var derivedSuffix = regexp.MustCompile(`^-(nic|ip|os|(data|retained)-\d+)$`)

func (m *machine) removeEmptyAvailabilitySet(ctx context.Context) error {
	name := get(m.spec).AvailabilitySet
	if name == "" {
		return nil
	}
	set, err := m.sets.Get(ctx, m.group, name, nil)
	if err == nil && get(set.Tags[cloud.TagInstallation]) == m.ref.Installation && len(get(set.Properties).VirtualMachines) == 0 {
		_, err = m.sets.Delete(ctx, m.group, name, nil)
	}
	// Azure rejects this if a VM has joined since, and then the set is that Machine's to remove.
	if answer, ok := errors.AsType[*apiError](err); isAbsent(err) || (ok && answer.hasCode("OperationNotAllowed")) {
		return nil
	}
	return err
}
