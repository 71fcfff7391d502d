package clouds

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	virt "kubevirt.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/provider/kubevirt/fake"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
	"github.com/remuda-io/remuda/test/harness"
)

// TestKubeVirtWorkersOutlastAQuotaAndLeaveNothing makes the sandbox its own infrastructure cluster, so that a real
// garbage collector removes what a VM owns.
func TestKubeVirtWorkersOutlastAQuotaAndLeaveNothing(t *testing.T) {
	f := harness.New(t)
	for _, kind := range []struct{ group, version, name string }{
		{"kubevirt.io", "v1", "VirtualMachine"}, {"kubevirt.io", "v1", "VirtualMachineInstance"}, {"cdi.kubevirt.io", "v1beta1", "DataVolume"},
	} {
		plural := strings.ToLower(kind.name) + "s"
		f.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[4]s.%[1]s},
  spec: {group: %[1]s, scope: Namespaced, names: {kind: %[3]s, plural: %[4]s},
    versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			kind.group, kind.version, kind.name, plural))
		f.Eventually(plural, func() error {
			_, err := f.TryKubectl("", "get", "--raw", "/apis/"+kind.group+"/"+kind.version+"/"+plural)
			return err
		})
	}

	secure, err := rest.TLSConfigFor(f.Config)
	f.Must(err)
	cluster := fake.Cluster{Transport: &http.Transport{TLSClientConfig: secure}, Token: cmp.Or(f.Config.BearerToken, "the-certificate-logs-in")}
	t.Cleanup(cluster.Transport.CloseIdleConnections)
	admin := allocate(&cluster.Admin)
	admin.HTTP, admin.Base = &http.Client{Transport: cluster.Transport}, f.Config.Host
	admin.Header, admin.Explain = http.Header{"Authorization": {"Bearer " + cluster.Token}}, func(body []byte) string { return string(body) }

	infra := &infrastructure{f: f, fake: fake.New(t, cluster).Backend()}
	defer infra.do(func() { infra.stopped = true })
	outlastQuota(f, "kubeVirt", "cpus: 2, memory: 8Gi, image: 'https://images.example/ubuntu.img', rootDisk: {size: 20Gi}, dataDisks: [{size: 1Gi}]", infra.backend())
}

// allocate fills a pointer to a type that only providers may import.
func allocate[T any](pointer **T) *T {
	*pointer = new(T)
	return *pointer
}

// infrastructure gives one caller at a time the KubeVirt fake, which fails its test on a conflict, or once that has ended.
type infrastructure struct {
	f    *harness.Fixture
	fake cloudtest.Backend

	mu      sync.Mutex
	stopped bool
}

func (i *infrastructure) do(step func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if !i.stopped {
		step()
	}
}

func (i *infrastructure) RoundTrip(request *http.Request) (*http.Response, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.fake.Transport.RoundTrip(request)
}

// advance stands still while the garbage collector is at work, which the fake would otherwise race.
func (i *infrastructure) advance(by time.Duration) {
	vms, err := i.f.Dynamic.Resource(virt.GroupVersion.WithResource("virtualmachines")).Namespace(i.fake.Account.Project).List(i.f.Ctx, metav1.ListOptions{})
	if err == nil && !slices.ContainsFunc(vms.Items, func(vm unstructured.Unstructured) bool { return vm.GetDeletionTimestamp() != nil }) {
		i.fake.Advance(by)
	}
}

func (i *infrastructure) backend() cloudtest.Backend {
	account := i.fake.Account
	account.Endpoint = listen(i.f.T, i, account.Endpoint)
	return cloudtest.Backend{
		Account:      account,
		Advance:      func(by time.Duration) { i.do(func() { i.advance(by) }) },
		SetOverQuota: func(over bool) { i.do(func() { i.fake.SetOverQuota(over) }) },
		Instances: func() (ids []string) {
			i.do(func() { ids = i.fake.Instances() })
			return ids
		},
		SideResources: func() (paths []string) {
			i.do(func() { paths = i.fake.SideResources() })
			return paths
		},
		UserData: func(id string) (userData []byte) {
			i.do(func() { userData = i.fake.UserData(id) })
			return userData
		},
	}
}
