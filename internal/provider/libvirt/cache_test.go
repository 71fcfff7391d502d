package libvirt

import (
	"testing"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestAListCallDoesNotUndoWhatChangedWhileItRan(t *testing.T) {
	var c cache
	adopted, deleted := uuid.UUID{1}, uuid.UUID{2}
	since := c.now()
	c.changed(adopted, &cloud.Instance{ID: "a", Identity: cloud.Identity{Key: "key"}})
	c.changed(deleted, nil)
	c.keep(&domain{handle: virt.Domain{UUID: virt.UUID(adopted)}}, since)
	c.replace(map[uuid.UUID]cloud.Instance{adopted: {ID: "a"}, deleted: {ID: "d"}}, since)
	if got, _ := c.lastKnown(); len(got) != 1 || got[adopted].Key != "key" || c.domain(adopted) != nil {
		t.Errorf("the cache has %+v and %+v", got, c.domain(adopted))
	}

	c.replace(map[uuid.UUID]cloud.Instance{}, c.now())
	if got, _ := c.lastKnown(); len(got) != 0 || len(c.changedAt) != 0 {
		t.Errorf("after a later List call the cache has %+v and %v", got, c.changedAt)
	}
}
