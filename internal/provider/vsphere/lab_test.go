package vsphere

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for the Admin's calls, which fail only if a test is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// lab is a simulator whose clones end only when a test lets them.
type lab struct {
	*vcsim.Server
	t      testing.TB
	finder *find.Finder

	mu       sync.Mutex
	gate     chan struct{}
	fault    types.BaseMethodFault
	requests []*types.CloneVM_Task
	// expired says of each session that has been used whether it has ended.
	expired map[string]bool
}

func newLab(t testing.TB, options vcsim.Options) *lab {
	server, err := vcsim.Start(t.Context(), options)
	check(t, err)
	l := &lab{Server: server, t: t, gate: make(chan struct{}), expired: map[string]bool{}, finder: find.NewFinder(server.Admin)}
	l.finder.SetDatacenter(must(l.finder.Datacenter(t.Context(), vcsim.Datacenter)))
	l.finishTasks()
	t.Cleanup(func() {
		l.finishTasks()
		check(t, server.Close())
	})
	return l
}

// finishTasks ends every task, and blocks the clones that start later.
func (l *lab) finishTasks() {
	held, gate := l.gate, make(chan struct{})
	l.gate = gate
	l.OnClone(func(request *types.CloneVM_Task) types.BaseMethodFault {
		<-gate
		l.mu.Lock()
		defer l.mu.Unlock()
		l.requests = append(l.requests, request)
		return l.fault
	})
	close(held)
	l.Settle()
}

func (l *lab) failClones(fault types.BaseMethodFault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault = fault
}

func (l *lab) expireLogins() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for session := range l.expired {
		l.expired[session] = true
	}
}

// RoundTrip has the simulator treat an expired session as one that it does not know.
func (l *lab) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	l.mu.Lock()
	for _, header := range []string{"Cookie", "vmware-api-session-id"} {
		if session := request.Header.Get(header); l.expired[session] {
			request.Header.Del(header)
		} else if session != "" {
			l.expired[session] = false
		}
	}
	l.mu.Unlock()
	return l.Transport().RoundTrip(request)
}

func (l *lab) account() cloud.Account {
	return cloud.Account{
		Endpoint: l.URL, HTTP: &http.Client{Transport: l},
		Secret: map[string][]byte{"username": []byte(l.Username), "password": []byte(l.Password + "\n")},
	}
}

func (l *lab) connect() *vCenter {
	conn, err := New().Connect(l.t.Context(), l.account())
	check(l.t, err)
	return conn.(*vCenter)
}

func (l *lab) restClient() *rest.Client {
	client := rest.NewClient(l.Admin)
	client.Transport = l.Admin.Transport
	check(l.t, client.Login(l.t.Context(), url.UserPassword(l.Username, l.Password)))
	return client
}

func (l *lab) vm(nameOrID string) vcsim.VM {
	l.t.Helper()
	vms := l.VMs()
	i := slices.IndexFunc(vms, func(vm vcsim.VM) bool { return vm.Name == nameOrID || vm.ProviderID() == nameOrID })
	if i < 0 {
		l.t.Fatalf("there is no VM %s", nameOrID)
	}
	return vms[i]
}

func (l *lab) devices(name string) object.VirtualDeviceList {
	return must(must(l.Object(name)).Device(l.t.Context()))
}

func (l *lab) totalCalls() (total int) {
	for _, count := range l.Calls() {
		total += count
	}
	return total
}

type step func(context.Context, cloud.Ref) (cloud.Progress, error)

func ensureWith(v *vCenter, boot cloud.Boot) step {
	return func(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) { return v.Ensure(ctx, ref, boot) }
}

// drive calls a step for each Machine in turn until all are done, and records their instances.
func (l *lab) drive(s step, refs ...*cloud.Ref) error {
	for range 30 {
		var pending []*cloud.Ref
		for _, ref := range refs {
			progress, err := s(l.t.Context(), *ref)
			if err != nil {
				return err
			}
			if progress.Instance != nil {
				ref.Observed, ref.ProviderID = progress.Instance, progress.Instance.ProviderID
			}
			if !progress.Done {
				pending = append(pending, ref)
			}
		}
		if refs = pending; len(refs) == 0 {
			return nil
		}
		l.finishTasks()
	}
	return context.DeadlineExceeded
}

func (l *lab) create(v *vCenter, refs ...*cloud.Ref) {
	l.t.Helper()
	check(l.t, l.drive(ensureWith(v, cloud.Boot{Format: cloud.CloudInit, UserData: []byte("#cloud-config")}), refs...))
}

func (l *lab) wantNoVMs() {
	l.t.Helper()
	if l.finishTasks(); len(l.VMs()) > 0 {
		l.t.Fatalf("VMs are left: %+v", l.VMs())
	}
}

func newRef(name string, edit func(*v1beta1.VSphereSpec)) *cloud.Ref {
	spec := &v1beta1.VSphereSpec{
		Datacenter: vcsim.Datacenter, Cluster: vcsim.Cluster, Datastore: vcsim.Datastore, Template: vcsim.Template,
		CPUs: 4, Memory: new(resource.MustParse("16Gi")),
	}
	if edit != nil {
		edit(spec)
	}
	return &cloud.Ref{
		Identity: cloud.Identity{Installation: "lab", Key: "key" + strings.ReplaceAll(name, "-", ""), Namespace: "team-a", Machine: name},
		Name:     name, Config: v1beta1.WithDefaults(&v1beta1.ProviderSpec{VSphere: spec}),
	}
}

func wantKind(t *testing.T, err error, kind cloud.Kind, text string) {
	t.Helper()
	if err == nil || cloud.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v (%s), want %s with %q", err, cloud.KindOf(err), kind, text)
	}
}

func (l *lab) advance(time.Duration) {
	l.finishTasks()
	for _, vm := range l.VMs() {
		if vm.PoweredOn() && len(vm.Addresses) == 0 {
			check(l.t, l.SetAddresses(vm.Name, "fe80::1", "2001:db8::1", "192.0.2.1"))
		}
	}
}
