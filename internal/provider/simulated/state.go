package simulated

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// account is one account's part of the cloud. The server's lock guards it.
type account struct {
	server   *Server
	name     string
	settings Settings
	// changed is closed, and replaced, when the settings change.
	changed chan struct{}
	session string
	calls   map[string]int
	writes  int
	events  []Event

	// instances are replaced and never changed, so a copy of one can be read without the lock.
	instances map[string]Instance
	userData  map[string][]byte
	// ids are sorted, for paging. byKey and busy spare a call from looking at every instance.
	ids   []string
	byKey map[string][]string
	busy  map[string]bool
}

func newAccount(server *Server, name string) *account {
	return &account{
		server: server, name: name, changed: make(chan struct{}), session: rand.Text(), calls: map[string]int{},
		instances: map[string]Instance{}, userData: map[string][]byte{}, byKey: map[string][]string{}, busy: map[string]bool{},
	}
}

// apply makes a change that is in the journal.
func (a *account) apply(e entry) {
	if e.Settings != nil {
		a.settings = *e.Settings
		close(a.changed)
		a.changed = make(chan struct{})
	}
	if e.Event != nil {
		a.events = append(a.events, *e.Event)
	}
	if e.Instance == nil {
		return
	}
	id, key := e.Instance.ID, e.Instance.Tags[cloud.TagKey]
	at, known := slices.BinarySearch(a.ids, id)
	if known {
		oldKey := a.instances[id].Tags[cloud.TagKey]
		if a.byKey[oldKey] = slices.DeleteFunc(a.byKey[oldKey], func(other string) bool { return other == id }); len(a.byKey[oldKey]) == 0 {
			delete(a.byKey, oldKey)
		}
		delete(a.busy, id)
	}
	if e.Instance.State == v1beta1.InstanceGone {
		if known {
			a.ids = slices.Delete(a.ids, at, at+1)
		}
		delete(a.instances, id)
		delete(a.userData, id)
		return
	}
	if !known {
		a.ids, a.userData[id] = slices.Insert(a.ids, at, id), e.UserData
	}
	a.instances[id], a.byKey[key] = *e.Instance, append(a.byKey[key], id)
	if !e.Instance.Until.IsZero() {
		a.busy[id] = true
	}
}

// put stores an instance, with an event unless the action is empty.
func (a *account) put(instance Instance, action Action, userData []byte) (Instance, error) {
	e := entry{Account: a.name, Instance: &instance, UserData: userData}
	if action != "" {
		live := len(a.instances)
		if _, known := a.instances[instance.ID]; !known {
			live++
		} else if instance.State == v1beta1.InstanceGone {
			live--
		}
		e.Event = &Event{Time: a.server.Now(), Action: action, ID: instance.ID, Name: instance.Name, Key: instance.Tags[cloud.TagKey], Live: live}
	}
	return instance, a.server.commit(e)
}

// finishTasks ends the starts and deletes that are due.
func (a *account) finishTasks() error {
	now := a.server.Now()
	for id := range a.busy {
		instance, action := a.instances[id], Action("")
		if instance.Until.After(now) {
			continue
		}
		if instance.State == v1beta1.InstanceTerminating {
			instance.State, action = v1beta1.InstanceGone, Deleted
		} else {
			instance.State = v1beta1.InstanceRunning
		}
		instance.Until = time.Time{}
		if _, err := a.put(instance, action, nil); err != nil {
			return err
		}
	}
	return nil
}

func (a *account) get(id string) (Instance, error) {
	instance, ok := a.instances[id]
	if !ok {
		return instance, &problem{http.StatusNotFound, codeNotFound, fmt.Sprintf("there is no instance %q", id)}
	}
	return instance, nil
}

// update changes a copy of an instance, and stores it. The change must replace maps and slices, not alter them.
func (a *account) update(id string, action Action, change func(*Instance)) (Instance, error) {
	instance, err := a.get(id)
	if err != nil {
		return instance, err
	}
	change(&instance)
	return a.put(instance, action, nil)
}

func (a *account) create(request createRequest) (Instance, error) {
	instance := request.Instance
	for _, id := range a.byKey[instance.Tags[cloud.TagKey]] {
		if earlier := a.instances[id]; !a.settings.NonIdempotent && cloud.IdentityOf(instance.Tags).Owns(earlier.Tags) {
			return earlier, nil
		}
	}
	if err := a.admit(instance); err != nil {
		return Instance{}, err
	}
	instance.State, instance.Until = v1beta1.InstanceRunning, time.Time{}
	if delay := a.settings.CreateDelay; delay > 0 {
		instance.State, instance.Until = v1beta1.InstanceStarting, a.server.Now().Add(delay)
	}
	return a.add(instance, Created, request.UserData)
}

func (a *account) admit(instance Instance) error {
	if _, ok := sizes[instance.Size]; !ok {
		return &problem{http.StatusBadRequest, codeInvalid, fmt.Sprintf("there is no size %q", instance.Size)}
	}
	if err := a.findImage(instance.Image); err != nil {
		return err
	}
	if quota := a.settings.Quota; quota != nil && len(a.instances) >= *quota {
		return &problem{http.StatusForbidden, codeQuota, fmt.Sprintf("the quota of %d instances is used up", *quota)}
	}
	for _, limit := range a.settings.Capacity {
		if !limit.covers(instance) {
			continue
		}
		used := 0
		for _, other := range a.instances {
			if limit.covers(other) {
				used++
			}
		}
		if used >= limit.Instances {
			return &problem{http.StatusConflict, codeNoCapacity, fmt.Sprintf("zone %q has no capacity for a %s instance", instance.Zone, instance.Size)}
		}
	}
	return nil
}

func (a *account) findImage(name string) error {
	if slices.Contains(a.settings.MissingImages, name) {
		return &problem{http.StatusBadRequest, codeInvalid, fmt.Sprintf("there is no image %q", name)}
	}
	return nil
}

func (c Capacity) covers(instance Instance) bool {
	return (c.Zone == "" || c.Zone == instance.Zone) && (c.Size == "" || c.Size == instance.Size)
}

func (a *account) add(instance Instance, action Action, userData []byte) (Instance, error) {
	a.server.serial++
	serial := a.server.serial
	instance.Account, instance.ID, instance.Created = a.name, fmt.Sprintf("i-%08d", serial), a.server.Now()
	if len(instance.Addresses) == 0 {
		address := netip.AddrFrom4([4]byte{10, 128 | byte(serial>>16), byte(serial >> 8), byte(serial)})
		instance.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.String()}}
	}
	return a.put(instance, action, userData)
}

func (a *account) delete(id string) (Instance, error) {
	if instance, err := a.get(id); err != nil || instance.State == v1beta1.InstanceTerminating {
		return instance, err
	}
	instance, err := a.update(id, Deleting, func(i *Instance) {
		i.State, i.Until, i.LoadBalancers = v1beta1.InstanceTerminating, a.server.Now().Add(a.settings.DeleteDelay), nil
	})
	if err != nil || a.settings.DeleteDelay > 0 {
		return instance, err
	}
	return a.update(id, Deleted, func(i *Instance) { i.State = v1beta1.InstanceGone })
}

// list returns the installation's instances after a cursor, or with a key all those of that key.
func (a *account) list(installation, key, after string) page {
	var result page
	if a.settings.EmptyListings && key == "" {
		return result
	}
	ids, size := a.byKey[key], a.settings.PageSize
	if key == "" {
		start, found := slices.BinarySearch(a.ids, after)
		if found {
			start++
		}
		ids = a.ids[start:]
	}
	if size <= 0 {
		size = 1000
	}
	newest := a.server.Now().Add(-a.settings.ListLag)
	for _, id := range ids {
		instance := a.instances[id]
		if instance.Tags[cloud.TagInstallation] != installation || instance.Created.After(newest) {
			continue
		}
		if key == "" && len(result.Instances) == size {
			result.Next = result.Instances[size-1].ID
			break
		}
		result.Instances = append(result.Instances, instance)
	}
	return result
}

func (a *account) all() []Instance {
	instances := make([]Instance, len(a.ids))
	for i, id := range a.ids {
		instances[i] = a.instances[id]
	}
	return instances
}
