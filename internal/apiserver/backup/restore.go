package backup

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/apiserver/store"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

// Load fills an etcd that has no identity from the latest backup in the cluster that is whole. It returns nil if there
// is none.
func (b *Backups) Load(ctx context.Context, stored store.Identity) (*installation.SavedBackup, error) {
	shelf, err := openShelf(ctx, b.Cluster)
	if err != nil {
		return nil, err
	}
	for _, backup := range shelf.Backups {
		content, err := shelf.get(ctx, backup)
		if errors.Is(err, errDamaged) {
			klog.ErrorS(err, "Skipping a backup in the cluster", "takenAt", backup.TakenAt)
			continue
		} else if err != nil {
			return nil, err
		}
		klog.InfoS("Loading the backup in the cluster", "takenAt", backup.TakenAt, "objects", backup.Objects)
		return &backup, b.load(ctx, stored, backup, content)
	}
	return nil, nil
}

func (b *Backups) load(ctx context.Context, stored store.Identity, backup installation.SavedBackup, content []byte) error {
	content, _, err := b.Objects.Transformer(encryptedLike).TransformFromStorage(ctx, content, value.DefaultContext(installation.BackupName))
	if err != nil {
		return fmt.Errorf("it needs the --encryption-provider-config with which it was taken: %w", err)
	}
	file, saved, err := b.read(bytes.NewReader(content), registry.NewStorageCodec(b.Scheme))
	if err != nil {
		return err
	}
	namespaces, err := b.namespaces(ctx)
	if err != nil {
		return err
	}
	// In the same cluster, a namespace with another UID has another tenant. The objects of a missing one are quarantined.
	if namespaces[v1beta1.SystemNamespace] != backup.NamespaceUID {
		bind(saved, file.Quarantined, namespaces)
	}
	live, err := b.live(ctx, stored)
	if err != nil {
		return err
	}
	return b.apply(ctx, stored, planRestore(saved, live, false))
}

// Authorizer judges a restore of some objects.
type Authorizer func(context.Context, user.Info, ...registry.Object) error

// ServeRestores takes the POST of a compressed backup file, and passes every other request on. The file may be far
// larger than any object, so it is no request of the registry's.
func (b *Backups) ServeRestores(next http.Handler, authorize Authorizer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, ok := request.RequestInfoFrom(r.Context())
		if !ok || info.Resource != installation.RestoreResource || info.APIGroup != v1beta1.GroupName || info.Verb != "create" || info.Namespace != "" || info.Name != "" {
			next.ServeHTTP(w, r)
			return
		}
		report, err := b.restore(r, authorize)
		if err != nil {
			status := responsewriters.ErrorToAPIStatus(err)
			responsewriters.WriteRawJSON(int(status.Code), status, w)
			return
		}
		responsewriters.WriteRawJSON(http.StatusOK, report, w)
	})
}

// restore checks all that it can before it sets the hold, so a file that it rejects changes nothing.
func (b *Backups) restore(r *http.Request, authorize Authorizer) (*installation.RestoreReport, error) {
	ctx := r.Context()
	who, _ := request.UserFrom(ctx) // authentication has come first
	if err := authorize(ctx, who); err != nil {
		return nil, err
	}
	if r.URL.Query().Has("dryRun") {
		return nil, apierrors.NewBadRequest("a restore has no dry run")
	}
	json, _ := runtime.SerializerInfoForMediaType(registry.NewSerializer(b.Scheme).SupportedMediaTypes(), runtime.ContentTypeJSON)
	file, saved, err := b.read(r.Body, json.StrictSerializer)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	report := &installation.RestoreReport{Summary: installation.Summary{
		TakenAt: file.TakenAt, InstallationID: file.InstallationID, Objects: map[string]int{},
	}}
	var objects []registry.Object
	quarantined := sets.New(file.Quarantined...)
	for _, object := range saved {
		if errs := b.Registry.Validate(object.Object); len(errs) > 0 {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("the %s is invalid; correct it in the file: %v", object.ref(), errs.ToAggregate()))
		}
		objects = append(objects, object.Object)
		if report.Objects[object.kind]++; quarantined.Has(object.GetUID()) && object.kind != installation.RecordKind {
			report.Quarantined++
		}
	}
	if err := authorize(ctx, who, objects...); err != nil {
		return nil, err
	}
	namespaces, err := b.namespaces(ctx)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	if missing := bind(saved, file.Quarantined, namespaces); len(missing) > 0 {
		return nil, apierrors.NewBadRequest("the backup has objects in these namespaces, which do not exist; create them first: " + strings.Join(missing, ", "))
	}
	if report.Results, err = b.merge(ctx, file, saved); err != nil && !apierrors.IsBadRequest(err) {
		err = apierrors.NewInternalError(fmt.Errorf("the restore did not finish; run it again: %w", err))
	}
	return report, err
}

func (b *Backups) merge(ctx context.Context, file *installation.Backup, saved []entry) ([]installation.Result, error) {
	if err := installation.Update(ctx, b.Cluster, func(record *installation.Record) error {
		if record.ID != file.InstallationID {
			if err := b.checkTakeover(ctx, file, record); err != nil {
				return err
			}
		}
		record.ID, record.HoldReason, record.Hold = file.InstallationID, v1beta1.HoldRestoring, installation.MessageRestoring
		return nil
	}); err != nil {
		return nil, err
	}
	stored, err := b.Objects.Identity(ctx)
	if err != nil {
		return nil, err
	}
	live, err := b.live(ctx, stored)
	if err != nil {
		return nil, err
	}
	newer := !stored.Origin.AsOf.IsZero() && !file.TakenAt.Before(stored.Origin.AsOf)
	p := planRestore(saved, live, newer)
	if err := b.apply(ctx, stored, p); err != nil {
		return nil, err
	}
	if newer {
		if err := b.Objects.SetAsOf(ctx, stored, file.TakenAt); err != nil {
			return nil, err
		}
	}
	return p.results, installation.Update(ctx, b.Cluster, func(record *installation.Record) error {
		if record.StoreID != stored.StoreID {
			return store.ErrChanged
		}
		record.HoldReason = v1beta1.HoldRestored
		record.Hold = installation.MessageRestored + file.TakenAt.Format(time.RFC3339) + " was restored; look at the preview, then release the hold"
		return nil
	})
}

// checkTakeover keeps an installation from giving up the ID that tags its instances.
func (b *Backups) checkTakeover(ctx context.Context, file *installation.Backup, record *installation.Record) error {
	machines, err := b.Registry.Machines(ctx, "")
	for i := range machines {
		if ownsInstance(&machines[i]) {
			return apierrors.NewBadRequest(fmt.Sprintf("the backup is of the installation %s, and this one, %s, has instances of its own, such as that of the %s",
				file.InstallationID, record.ID, installation.RefTo("Machine", &machines[i])))
		}
	}
	return err
}

func (b *Backups) apply(ctx context.Context, stored store.Identity, p *plan) error {
	puts, err := p.encode()
	if err != nil {
		return err
	}
	if err := b.Objects.Write(ctx, stored, p.deletes); err != nil {
		return err
	}
	return b.Objects.Write(ctx, stored, puts)
}

func (b *Backups) live(ctx context.Context, stored store.Identity) (map[string]entry, error) {
	live, codec := map[string]entry{}, registry.NewStorageCodec(b.Scheme)
	return live, b.Objects.Each(ctx, stored, func(object store.Object) (err error) {
		live[object.Path], err = b.decode(object.JSON, codec)
		return err
	})
}

func (b *Backups) read(compressed io.Reader, decoder runtime.Decoder) (*installation.Backup, []entry, error) {
	plain, err := gzip.NewReader(compressed)
	if err != nil {
		return nil, nil, fmt.Errorf("the backup is not compressed with gzip: %w", err)
	}
	file, err := installation.ReadBackup(plain)
	if err != nil {
		return nil, nil, err
	}
	saved, paths := make([]entry, len(file.Objects)), map[string]bool{}
	for i, text := range file.Objects {
		object, err := b.decode(text, decoder)
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("objects[%d]: %w", i, err)
		case paths[object.path]:
			return nil, nil, fmt.Errorf("the %s is in the backup twice", object.ref())
		case object.GetUID() == "":
			object.SetUID(uuid.NewUUID())
		}
		if created := object.GetCreationTimestamp(); created.IsZero() {
			object.SetCreationTimestamp(metav1.Now())
		}
		saved[i], paths[object.path] = object, true
	}
	file.Objects = nil
	return file, saved, nil
}

func (b *Backups) decode(text []byte, decoder runtime.Decoder) (entry, error) {
	object, kind, err := decoder.Decode(text, nil, nil)
	if runtime.IsNotRegisteredError(err) || runtime.IsStrictDecodingError(err) {
		return entry{}, fmt.Errorf("%w; if a later release took the backup, install that", err)
	} else if err != nil {
		return entry{}, err
	}
	path := b.Registry.Path(object)
	if path == "" || kind.GroupVersion() != v1beta1.SchemeGroupVersion {
		return entry{}, fmt.Errorf("a %s of %s is none of the objects that Remuda stores", kind.Kind, kind.GroupVersion())
	}
	return entry{Object: object.(registry.Object), kind: kind.Kind, path: path}, nil
}
