// Package skew keeps an older controller-manager from erasing the fields that it cannot know. One runs
// beside the server during an upgrade, and an out-of-tree provider's may for much longer. It drops such
// fields from every object and every list that it writes whole.
//
// releases/ lists the fields that each past release has. A field that is added needs no further step.
package skew

import (
	"context"
	"embed"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
)

//go:embed releases
var files embed.FS

// releases contains the past releases, by names such as v0.1.
var releases = func() map[string]release {
	all := map[string]release{}
	entries, _ := files.ReadDir("releases") // what is embedded can be read
	for _, entry := range entries {
		content, _ := files.ReadFile("releases/" + entry.Name())
		all[strings.TrimSuffix(entry.Name(), ".txt")] = parseRelease(string(content))
	}
	return all
}()

type releaseKey struct{}

// WithClientRelease notes in a request's context that it comes from the controller-manager of a past
// release. Anyone may claim to be one: that only keeps some fields from being changed.
func WithClientRelease(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if known := releaseOf(request.UserAgent()); known != nil {
			request = request.WithContext(context.WithValue(request.Context(), releaseKey{}, known))
		}
		next.ServeHTTP(w, request)
	})
}

func releaseOf(userAgent string) release {
	program, name, named := strings.Cut(userAgent, "/")
	if program != "remuda-controller-manager" {
		return nil
	}
	if !named {
		name = "v0.1" // the one release that does not say which it is
	}
	return releases[name]
}

// KeepUnknown makes an update leave alone the fields that its client cannot know.
func KeepUnknown(ctx context.Context, info rest.UpdatedObjectInfo) rest.UpdatedObjectInfo {
	if known, ok := ctx.Value(releaseKey{}).(release); ok {
		return olderUpdate{info, known}
	}
	return info
}

type olderUpdate struct {
	rest.UpdatedObjectInfo
	known release
}

// UpdatedObject compares the write with the stored object as its client saw it. Otherwise the fields
// would count as removed, and those who applied them would no longer own them.
func (u olderUpdate) UpdatedObject(ctx context.Context, stored runtime.Object) (runtime.Object, error) {
	updated, err := u.UpdatedObjectInfo.UpdatedObject(ctx, u.known.view(stored))
	if err == nil {
		u.known.restore(updated, stored)
	}
	return updated, err
}
