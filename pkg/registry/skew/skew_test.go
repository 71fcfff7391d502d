package skew

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/remuda-io/remuda/internal/version"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var freeze = flag.Bool("freeze", false, "record the fields of this release in releases/")

// currentFields lists the fields of each of the API's types, in their order.
func currentFields(t *testing.T) map[string][]string {
	scheme := runtime.NewScheme()
	if err := v1beta1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	fields := map[string][]string{}
	var walk func(reflect.Type)
	walk = func(goType reflect.Type) {
		switch kind := goType.Kind(); {
		case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
			if item := goType.Elem(); kind != reflect.Pointer && (kind != reflect.Slice || !ours(item)) && (ours(item) || (item.Kind() == reflect.Pointer && ours(item.Elem()))) {
				t.Errorf("eachUnknown does not look into a %v", goType)
			}
			walk(goType.Elem())
		case ours(goType) && fields[goType.Name()] == nil:
			for field := range goType.Fields() {
				fields[goType.Name()] = append(fields[goType.Name()], field.Name)
				walk(field.Type)
			}
		}
	}
	for _, goType := range scheme.KnownTypes(v1beta1.SchemeGroupVersion) {
		walk(goType)
	}
	return fields
}

func TestEachPastReleaseIsOnRecord(t *testing.T) {
	current := currentFields(t)
	if *freeze {
		var text strings.Builder
		for _, name := range slices.Sorted(maps.Keys(current)) {
			text.WriteString(name + " " + strings.Join(current[name], " ") + "\n")
		}
		if err := os.WriteFile("releases/"+version.API+".txt", []byte(text.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	var major, minor int
	if _, err := fmt.Sscanf(version.API, "v%d.%d", &major, &minor); err != nil {
		t.Fatal(err)
	}
	if previous := fmt.Sprintf("v%d.%d", major, minor-1); minor > 0 && releases[previous] == nil {
		t.Errorf("%s is not on record; run this test with -freeze on that release", previous)
	}
	if releases[version.API] != nil {
		t.Errorf("%s is on record, so its controller-manager could not write a newer field; raise version.API", version.API)
	}

	// A field that moved to another type would count as unknown, and that release could no longer write it.
	for name, r := range releases {
		for goType, fields := range r {
			for field := range fields {
				if !slices.Contains(current[goType], field) {
					t.Errorf("%s has %s.%s, which is gone", name, goType, field)
				}
			}
			if now := current[goType]; len(now) > 0 && !fields.Has(now[0]) {
				t.Errorf("%s lacks %s.%s, which tells items of a list apart; add new fields after the first", name, goType, now[0])
			}
		}
	}
}

func TestOnlyTheWritesOfAPastReleasesManagerAreAmended(t *testing.T) {
	stored := &v1beta1.Machine{Spec: v1beta1.MachineSpec{Provider: v1beta1.ProviderSpec{Libvirt: &v1beta1.LibvirtSpec{}}}}
	for userAgent, kept := range map[string]bool{
		"remuda-controller-manager": true, "remuda-controller-manager/" + version.API: false, "remuda-controller-manager/v9.9": false,
		"kubectl/v0.1": false, "": false,
	} {
		var written, comparedWith *v1beta1.Machine
		update := rest.DefaultUpdatedObjectInfo(&v1beta1.Machine{}, func(_ context.Context, updated, old runtime.Object) (runtime.Object, error) {
			comparedWith = old.(*v1beta1.Machine)
			return updated, nil
		})
		request := httptest.NewRequest(http.MethodPut, "/", nil)
		request.Header.Set("User-Agent", userAgent)
		WithClientRelease(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
			updated, err := KeepUnknown(request.Context(), update).UpdatedObject(request.Context(), stored)
			if err != nil {
				t.Fatal(err)
			}
			written = updated.(*v1beta1.Machine)
		})).ServeHTTP(httptest.NewRecorder(), request)
		if (written.Spec.Provider.Libvirt != nil) != kept || (comparedWith.Spec.Provider.Libvirt == nil) != kept || stored.Spec.Provider.Libvirt == nil {
			t.Errorf("%q: wrote %+v, compared with %+v", userAgent, written.Spec.Provider, comparedWith.Spec.Provider)
		}
	}
}

func TestUnknownFieldsFollowTheirItemsThroughEditsOfAList(t *testing.T) {
	old := parseRelease("CloudAccount TypeMeta ObjectMeta Spec Status\nCloudAccountSpec Provider\nCloudAccountStatus Orphans\nOrphan ProviderID Name\n")
	account := func(provider, region string, orphans ...v1beta1.Orphan) *v1beta1.CloudAccount {
		return &v1beta1.CloudAccount{Spec: v1beta1.CloudAccountSpec{Provider: provider, Region: region}, Status: v1beta1.CloudAccountStatus{Orphans: orphans}}
	}
	orphan := func(id, name, key string) v1beta1.Orphan { return v1beta1.Orphan{ProviderID: id, Name: name, Key: key} }
	stored := account("aws", "north", orphan("a", "", "1"), orphan("b", "", "2"), orphan("twin", "", "3"), orphan("twin", "", "4"))

	for name, test := range map[string]struct{ written, want *v1beta1.CloudAccount }{
		"unchanged":   {old.view(stored).(*v1beta1.CloudAccount), stored},
		"all removed": {account("", ""), account("", "north")},
		"a default":   {account("aws", "south"), account("aws", "north")},
		"removed, edited, added and moved": {
			account("gcp", "", orphan("b", "named", ""), orphan("new", "", ""), orphan("a", "", "")),
			account("gcp", "north", orphan("b", "named", "2"), orphan("new", "", ""), orphan("a", "", "1")),
		},
	} {
		old.restore(test.written, stored)
		if diff := cmp.Diff(test.want, test.written); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestAPastReleaseCanChangeADuration(t *testing.T) {
	draining := func(timeout time.Duration) *v1beta1.Machine {
		return &v1beta1.Machine{Spec: v1beta1.MachineSpec{Deletion: v1beta1.DeletionSettings{DrainTimeout: &v1beta1.Duration{Duration: timeout}}}}
	}
	written := draining(time.Hour)
	if releases["v0.1"].restore(written, draining(time.Minute)); written.Spec.Deletion.DrainTimeout.Duration != time.Hour {
		t.Errorf("the timeout is %v", written.Spec.Deletion.DrainTimeout)
	}
}
