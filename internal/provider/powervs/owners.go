package powervs

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/ibm"
	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/cloud"
)

var plainTags = lifecycle.PlainTags{MaxLength: 128}

// tagTimeout is how long an instance without a key may still be waiting for its tags.
const tagTimeout = time.Hour

// owners remembers whose each instance is. List calls have no tags, and the search service's index is eventually
// consistent, so they are read from the tagging service, once for each instance.
type owners struct {
	mu    sync.Mutex
	known map[string]owner
}

type owner struct {
	cloud.Identity
	// promised is true for an instance that this connection created or tagged, until its tags have shown.
	promised bool
	noted    time.Time
}

func (o *owners) get(id string) (owner, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	found, ok := o.known[id]
	return found, ok
}

func (o *owners) set(id string, identity cloud.Identity, promised bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.known == nil {
		o.known = map[string]owner{}
	}
	o.known[id] = owner{identity, promised, time.Now()}
}

// keep forgets the instances that no longer exist. One that was noted lately may not be listed yet.
func (o *owners) keep(listed map[string]bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.known, func(id string, known owner) bool { return !listed[id] && time.Since(known.noted) > tagTimeout })
}

// recall is readOwner for a List call. It calls the cloud only while the answer may change.
func (w *workspace) recall(ctx context.Context, id, crn string, created time.Time) (owner, error) {
	if known, ok := w.owners.get(id); ok && !known.promised && (known.Key != "" || known.noted.Sub(created) > tagTimeout) {
		return known, nil
	}
	return w.readOwner(ctx, id, crn)
}

func (w *workspace) readOwner(ctx context.Context, id, crn string) (owner, error) {
	var reply struct {
		Items []struct{ Name string }
	}
	if crn != "" {
		query := url.Values{"attached_to": {crn}, "tag_type": {"user"}, "limit": {"1000"}}
		if err := w.tagging.Call(ctx, http.MethodGet, "/v3/tags", query, nil, &reply); err != nil {
			return owner{}, fmt.Errorf("reading the tags of instance %s: %w", id, err)
		}
	}
	var tags []string
	for _, item := range reply.Items {
		tags = append(tags, item.Name)
	}
	identity := plainTags.Identity(tags)
	switch known, _ := w.owners.get(id); {
	case identity.Key == "" && known.promised:
		return known, nil
	case identity.Key == "" && known.Key != "":
		// List calls keep the instance: one empty answer must not make it seem gone.
	default:
		w.owners.set(id, identity, false)
	}
	return owner{Identity: identity}, nil
}

// Tag implements lifecycle.Client.
func (w *workspace) Tag(ctx context.Context, ref cloud.Ref, s server) error {
	change, id := ibm.AttachTags, ref.Identity
	if ref.Key == "" {
		change, id = ibm.DetachTags, s.Identity
	}
	if err := change(ctx, w.tagging, s.Native, plainTags.With(nil, id)); err != nil {
		return fmt.Errorf("tagging instance %s: %w", s.Name, err)
	}
	w.owners.set(s.ID, ref.Identity, true)
	return nil
}
