package clouddirector

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// descriptions has the VMs' descriptions, and so their marks, where the query service leaves them out. VMware's schema
// of a VM's record does not promise them.
type descriptions struct {
	// inRecords is set once a record has had one. A record without is then of a VM without.
	inRecords atomic.Bool
	// read has the description of each VM, by its ID, as it was when the VM was last read and had no task.
	read sync.Map
	// turn chooses the VM that a listing reads again, so that a description which someone else changes is noticed.
	turn atomic.Uint64
}

func (d *descriptions) note(id string, v *vm) {
	if v.busy() || v.Status == statusUnresolved {
		d.read.Delete(id)
	} else {
		d.read.Store(id, v.Description)
	}
}

// lacking reports whether these records may leave out descriptions that their VMs have.
func (d *descriptions) lacking(records []record) bool {
	if slices.ContainsFunc(records, func(r record) bool { return r.Description != "" }) {
		d.inRecords.Store(true)
	}
	return len(records) > 0 && !d.inRecords.Load()
}

// describe completes the records of all VMs. At rest it takes one call.
func (o *organization) describe(ctx context.Context, records []record) error {
	d := &o.descriptions
	if !d.lacking(records) {
		return nil
	}
	again := records[d.turn.Add(1)%uint64(len(records))].id()
	listed := map[any]bool{}
	for i, r := range records {
		listed[r.id()] = true
		if known, ok := d.read.Load(r.id()); ok && !r.Busy && r.id() != again {
			records[i].Description = known.(string)
		} else if err := o.readDescription(ctx, &records[i]); err != nil {
			return err
		}
	}
	for id := range d.read.Range {
		if !listed[id] {
			d.read.Delete(id)
		}
	}
	return nil
}

// readDescription leaves the record as it is if its VM is gone, or is still being copied.
func (o *organization) readDescription(ctx context.Context, r *record) error {
	if r.beingCopied() {
		return nil
	}
	found, err := o.get(ctx, r.id())
	if found != nil {
		r.Description = found.Description
	}
	return err
}
