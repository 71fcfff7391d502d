package opennebula

import (
	"context"
	"encoding/xml"
	"maps"
	"slices"
	"strconv"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	// The filters of a pool: all that the user can see, with any ID, in any state but DONE.
	visible, anyID, notDone = -2, -1, -1
	// pageSize is small because a whole VM includes its user data.
	pageSize = 100
)

type vmPool struct {
	XMLName xml.Name `xml:"VM_POOL"`
	VMs     []vm     `xml:"VM"`
}

// List implements cloud.Cloud.
func (o *one) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	servers, err := o.scan(ctx, func(int) bool { return true })
	return lifecycle.Instances(servers, filter), err
}

// Find implements lifecycle.Client. It reads only the VMs that are new, or had the key when last read.
func (o *one) Find(ctx context.Context, identity cloud.Identity) ([]server, error) {
	return o.scan(ctx, func(id int) bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		key, known := o.keys[id]
		return !known || key == identity.Key
	})
}

// scan reads the wanted VMs. Only the extended List call has their attributes, and it is paged by ranges
// of the short List call's IDs, because pages by offset would skip a VM when another is terminated.
func (o *one) scan(ctx context.Context, wanted func(id int) bool) ([]server, error) {
	var short vmPool
	if err := o.read(ctx, &short, "one.vmpool.info", number(visible), number(anyID), number(anyID), number(notDone)); err != nil {
		return nil, err
	}
	var ids []int
	for _, vm := range short.VMs {
		ids = append(ids, vm.ID)
	}
	slices.Sort(ids)
	var servers []server
	for _, span := range spans(ids, wanted) {
		var page vmPool
		if err := o.read(ctx, &page, "one.vmpool.infoextended", number(visible), number(span.first), number(span.last), number(notDone)); err != nil {
			return nil, err
		}
		for _, vm := range page.VMs {
			servers = append(servers, vm.server())
		}
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.keys, func(id int, _ string) bool {
		_, exists := slices.BinarySearch(ids, id)
		return !exists
	})
	for _, s := range servers {
		o.keys[s.Native.ID] = s.Key
	}
	return servers, nil
}

type span struct{ first, last int }

// spans covers the wanted ones of the sorted IDs with few ranges, each of at most pageSize VMs.
func spans(ids []int, wanted func(int) bool) (spans []span) {
	start := 0
	for i, id := range ids {
		switch {
		case !wanted(id):
		case len(spans) > 0 && i-start < pageSize:
			spans[len(spans)-1].last = id
		default:
			spans, start = append(spans, span{id, id}), i
		}
	}
	return spans
}

// Get implements lifecycle.Client. A terminated VM can be read for ever.
func (o *one) Get(ctx context.Context, id string) (*server, error) {
	n, err := strconv.Atoi(id)
	if err != nil {
		return nil, err
	}
	var found vm
	err = o.read(ctx, &found, "one.vm.info", number(n))
	if hasCode(err, codeNoExists) || err == nil && found.State == stateDone {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return new(found.server()), nil
}
