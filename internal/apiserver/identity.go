package apiserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/apiserver/backup"
	"github.com/remuda-io/remuda/internal/apiserver/store"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// loadTimeout bounds the loading of a backup, which may take longer than any other step.
const loadTimeout = 5 * time.Minute

// identityController keeps the installation's ConfigMap and Remuda's etcd consistent.
type identityController struct {
	store   *store.Store
	backups *backup.Backups
	cluster corev1client.ConfigMapsGetter
	onHold  atomic.Bool

	mutex sync.Mutex
	// serving is the store ID of the data in the server's caches, or empty before it has any.
	serving string
}

func (c *identityController) reconcile(ctx context.Context) error {
	return c.sync(ctx, c.store.ChangedSinceMark)
}

// flush has the mark cover every write so far.
func (c *identityController) flush(ctx context.Context) error {
	return c.sync(ctx, store.Identity.WrittenSinceMark)
}

func (c *identityController) sync(ctx context.Context, changed func(store.Identity) bool) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	// The mark is written to etcd first, so it has to be read from there last.
	record, err := installation.Load(ctx, c.cluster)
	if err != nil {
		return err
	}
	if c.store.Superseded(record) {
		return store.ErrChanged
	}
	stored, err := c.store.Identity(ctx)
	if err != nil {
		return err
	}
	if renamed, err := c.renameIfDue(ctx, record, stored); err != nil {
		return err
	} else if renamed {
		if stored, err = c.store.Identity(ctx); err != nil {
			return err
		}
	}

	before := record.State
	record.State = resolveIdentity(record, stored)
	c.onHold.Store(record.Hold != "")
	if c.store.Member() == "" {
		record.Store = installation.Store{}
	}
	if record.ID != stored.InstallationID {
		if err := c.store.SetInstallationID(ctx, stored, record.ID); err != nil {
			return err
		}
	}
	// A full etcd takes no write, and must serve all the same.
	if err := c.advance(ctx, record, &stored, changed); err != nil && !errors.Is(err, store.ErrChanged) && ctx.Err() == nil {
		klog.ErrorS(err, "Could not record in Remuda's etcd how far it has come")
	}
	if stored.StoreID != record.StoreID || stored.StoreID == "" {
		return store.ErrChanged
	}
	if before.StoreID != record.StoreID || stored.Mark.Count > record.Mark.Count {
		record.Mark = installation.Mark{Count: stored.Mark.Count, Revision: stored.Revision}
	}
	// This also gives a reason to a hold that was written without one.
	if err := record.Save(ctx); err != nil {
		return err
	}
	if record.State != before {
		klog.InfoS("Recorded the installation's identity", "installationID", record.ID, "storeID", record.StoreID, "hold", record.Hold)
	}
	if c.serving = cmp.Or(c.serving, stored.StoreID); c.serving != stored.StoreID {
		return fmt.Errorf("%w: Remuda's etcd has other data than its caches", store.ErrRestart)
	}
	return nil
}

// renameIfDue gives etcd a new store ID if it has none, or may lack something that it had under the present one.
func (c *identityController) renameIfDue(ctx context.Context, record *installation.Record, stored store.Identity) (bool, error) {
	carriesOn := store.Origin{Predecessor: stored.StoreID, AsOf: stored.Mark.At}
	switch {
	case stored.InstallationID == "":
		return true, c.initialize(ctx, record, stored)
	case stored.StoreID == "", stored.FromSnapshot, c.store.Member() != "" && record.Store.FromDisk && stored.Origin.Generation != record.Store.Generation:
		return true, c.store.Rename(ctx, stored, stored.InstallationID, carriesOn)
	case stored.StoreID != record.StoreID || stored.Mark.Count >= record.Mark.Count:
		return false, nil
	case c.store.Member() == "":
		return true, c.store.Rename(ctx, stored, stored.InstallationID, carriesOn)
	}
	// Only a new generation can raise the revision above those that were served.
	record.HoldReason, record.Hold = v1beta1.HoldStoreRewound, installation.MessageRewound
	record.Found(c.store.Member(), true)
	if err := record.Save(ctx); err != nil {
		return false, err
	}
	return false, fmt.Errorf("%w: Remuda's etcd went back in time", store.ErrRestart)
}

// initialize fills a new etcd from the backup in the cluster, if there is one. The identity is written last.
func (c *identityController) initialize(ctx context.Context, record *installation.Record, stored store.Identity) error {
	if record.ID != "" && c.serving != "" {
		record.HoldReason, record.Hold = v1beta1.HoldStoreReplaced, installation.MessageStoreReplaced+resolution
		c.onHold.Store(true)
		if err := record.Save(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
	defer cancel()
	loaded, err := c.backups.Load(ctx, stored)
	if err != nil {
		return fmt.Errorf("loading the backup in the cluster: %w", err)
	}
	if loaded == nil {
		return c.store.Rename(ctx, stored, cmp.Or(record.ID, installation.NewID()), store.Origin{})
	}
	return c.store.Rename(ctx, stored, loaded.InstallationID, store.Origin{Predecessor: record.StoreID, FromBackup: true, AsOf: loaded.TakenAt})
}

// advance makes the writes to etcd's identity that can wait, and reads it again.
func (c *identityController) advance(ctx context.Context, record *installation.Record, stored *store.Identity, changed func(store.Identity) bool) error {
	if record.Hold == "" && !stored.Origin.AsOf.IsZero() {
		if err := c.store.SetAsOf(ctx, *stored, time.Time{}); err != nil {
			return err
		}
	}
	if !changed(*stored) {
		return nil
	}
	if err := c.store.AdvanceMark(ctx, *stored); err != nil {
		return err
	}
	advanced, err := c.store.Identity(ctx)
	if err == nil {
		*stored = advanced
		c.store.ChangedSinceMark(advanced)
	}
	return err
}

const resolution = "; restore a backup if objects are missing, then release the hold (see docs/backup.md)"

// resolveIdentity returns what the ConfigMap should say. It records a new etcd's store ID together with the
// hold, so that lifting the hold is all it takes to accept that etcd.
func resolveIdentity(record *installation.Record, stored store.Identity) installation.State {
	recorded := record.State
	resolved := installation.State{ID: stored.InstallationID, StoreID: stored.StoreID, Hold: recorded.Hold, HoldReason: recorded.HoldReason}
	carriesOn := stored.Origin.Predecessor == recorded.StoreID
	switch {
	case recorded.ID != "" && recorded.StoreID == stored.StoreID:
		// A restore brings the ID that tags its instances, and Remuda's etcd takes it over.
		return recorded
	case carriesOn && stored.Origin.FromBackup && !stored.Origin.AsOf.IsZero():
		resolved.HoldReason = v1beta1.HoldRecovered
		resolved.Hold = "Remuda's etcd was recovered from the backup of " + stored.Origin.AsOf.Format(time.RFC3339) + "; look at the preview, then release the hold"
	case recorded.ID == "" && !stored.Empty:
		resolved.HoldReason, resolved.Hold = v1beta1.HoldConfigMapMissing, installation.MessageConfigMapMissing+resolution
	case recorded.ID == "":
	case !carriesOn || stored.Origin.Predecessor == "":
		resolved.HoldReason, resolved.Hold = v1beta1.HoldStoreReplaced, installation.MessageStoreReplaced+resolution
	case recorded.Incomplete():
	case stored.Mark.Count < record.Mark.Count:
		resolved.HoldReason, resolved.Hold = v1beta1.HoldStoreRewound, installation.MessageRewound
	default:
		resolved.HoldReason, resolved.Hold = v1beta1.HoldRecovered, installation.MessageRecovered
	}
	return resolved
}
