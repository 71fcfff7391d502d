package vcsim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// store keeps a file for each VM, and rewrites it shortly after the VM changes.
type store struct {
	dir     string
	ctx     *simulator.Context
	files   map[types.ManagedObjectReference]string
	stop    chan struct{}
	stopped chan error

	mu    sync.Mutex
	dirty sets.Set[types.ManagedObjectReference]
}

// restore creates the VMs that dir describes, and keeps dir current from then on.
func (s *Server) restore(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".vm" {
			continue
		}
		if err := s.restoreVM(ctx, filepath.Join(dir, entry.Name())); err != nil {
			return fmt.Errorf("restoring %s: %w", entry.Name(), err)
		}
	}
	s.store = &store{
		dir: dir, ctx: s.context(), files: map[types.ManagedObjectReference]string{},
		stop: make(chan struct{}), stopped: make(chan error), dirty: sets.New[types.ManagedObjectReference](),
	}
	for _, vm := range s.VMs() {
		s.store.files[vm.Ref] = s.store.path(vm)
	}
	s.store.ctx.Map.AddHandler(s.store)
	go s.store.run()
	return nil
}

func (s *Server) restoreVM(ctx context.Context, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var vm VM
	if err := json.Unmarshal(data, &vm); err != nil {
		return err
	}
	return s.Create(ctx, vm)
}

func (s *store) path(vm VM) string { return filepath.Join(s.dir, vm.InstanceUUID+".vm") }

func (s *store) run() {
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			// What fails stays dirty, and the last attempt reports it.
			_ = s.flush()
		case <-s.stop:
			s.stopped <- s.flush()
			return
		}
	}
}

func (s *store) close() error {
	close(s.stop)
	return <-s.stopped
}

func (s *store) flush() error {
	s.mu.Lock()
	refs := s.dirty.UnsortedList()
	s.dirty.Clear()
	s.mu.Unlock()
	var errs []error
	for _, ref := range refs {
		if err := s.save(ref); err != nil {
			errs = append(errs, err)
			s.touch(ref)
		}
	}
	return errors.Join(errs...)
}

func (s *store) save(ref types.ManagedObjectReference) error {
	vm, exists := describe(s.ctx, ref)
	path := s.path(vm)
	if old, saved := s.files[ref]; saved && old != path {
		if err := os.RemoveAll(old); err != nil {
			return err
		}
		delete(s.files, ref)
	}
	if !exists {
		return nil
	}
	data, err := json.Marshal(vm)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	s.files[ref] = path
	return os.Rename(path+".new", path)
}

func (s *store) touch(ref types.ManagedObjectReference) {
	if ref.Type == "VirtualMachine" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.dirty.Insert(ref)
	}
}

// Reference implements simulator.RegisterObject, as do the next three methods.
func (*store) Reference() types.ManagedObjectReference {
	return types.ManagedObjectReference{Type: "Store", Value: "store"}
}

func (s *store) PutObject(_ *simulator.Context, obj mo.Reference) { s.touch(obj.Reference()) }

func (s *store) UpdateObject(_ *simulator.Context, obj mo.Reference, _ []types.PropertyChange) {
	s.touch(obj.Reference())
}

func (s *store) RemoveObject(_ *simulator.Context, ref types.ManagedObjectReference) { s.touch(ref) }
