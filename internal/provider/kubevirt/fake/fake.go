// Package fake plays KubeVirt's controllers on a real kube-apiserver.
package fake

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virt "kubevirt.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	coreAPI    = "/api/v1"
	virtAPI    = "/apis/kubevirt.io/v1"
	cdiAPI     = "/apis/cdi.kubevirt.io/v1beta1"
	actionsAPI = "/apis/subresources.kubevirt.io/v1"
	config     = `kubeVirt: {instancetype: {name: u1.large}, image: "datasource://images/ubuntu", rootDisk: {size: 20Gi}, dataDisks: [{size: 1Gi}]}`
)

// Cluster is a real kube-apiserver that serves KubeVirt's kinds.
type Cluster struct {
	Admin     *restapi.API
	Transport *http.Transport
	// Token is that of the provider's user.
	Token string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Fake plays KubeVirt's controllers and the garbage collector in one namespace, whenever time passes.
type Fake struct {
	cluster   Cluster
	namespace string
	t         *testing.T
	// blocker keeps new VMs from starting.
	blocker *virt.VirtualMachineCondition
	reboots map[string]int
}

func New(t *testing.T, cluster Cluster) *Fake {
	var namespace corev1.Namespace
	check(t, cluster.Admin.JSON(t.Context(), http.MethodPost, coreAPI+"/namespaces", corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "infra-"}}, &namespace))
	return &Fake{cluster: cluster, namespace: namespace.Name, t: t, reboots: map[string]int{}}
}

func (f *Fake) path(api, resource, name string) string {
	return path.Join(api, "namespaces", f.namespace, resource, name)
}

func (f *Fake) call(method, path string, request, reply any) {
	f.t.Helper()
	check(f.t, f.cluster.Admin.JSON(f.t.Context(), method, path, request, reply))
}

func (f *Fake) vms() []virt.VirtualMachine {
	var list virt.VirtualMachineList
	f.call(http.MethodGet, f.path(virtAPI, "virtualmachines", ""), nil, &list)
	return list.Items
}

func (f *Fake) vm(providerID string) *virt.VirtualMachine {
	var vm virt.VirtualMachine
	f.call(http.MethodGet, f.path(virtAPI, "virtualmachines", strings.TrimPrefix(providerID, "kubevirt://")), nil, &vm)
	return &vm
}

func (f *Fake) update(vm *virt.VirtualMachine) {
	f.call(http.MethodPut, f.path(virtAPI, "virtualmachines", vm.Name), vm, nil)
}

// dependents returns the paths of Secrets and DataVolumes: those of one VM, or all.
func (f *Fake) dependents(of *virt.VirtualMachine) (paths []string) {
	for _, resource := range []string{f.path(coreAPI, "secrets", ""), f.path(cdiAPI, "datavolumes", "")} {
		var list metav1.PartialObjectMetadataList
		f.call(http.MethodGet, resource, nil, &list)
		for _, item := range list.Items {
			if of == nil || slices.ContainsFunc(item.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == of.UID }) {
				paths = append(paths, resource+"/"+item.Name)
			}
		}
	}
	return paths
}

func (f *Fake) advance(by time.Duration) {
	for _, vm := range f.vms() {
		switch {
		case vm.DeletionTimestamp != nil:
			f.collect(&vm)
		case vm.Status.PrintableStatus == "":
			f.provision(&vm)
			if by > time.Minute {
				f.start(f.vm(vm.Name))
			}
		case vm.Status.PrintableStatus == virt.VirtualMachineStatusProvisioning:
			f.start(&vm)
		}
	}
}

func (f *Fake) provision(vm *virt.VirtualMachine) {
	for _, template := range vm.Spec.DataVolumeTemplates {
		template.APIVersion, template.Kind = "cdi.kubevirt.io/v1beta1", "DataVolume"
		template.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(vm, virt.VirtualMachineGroupVersionKind)}
		f.call(http.MethodPost, f.path(cdiAPI, "datavolumes", ""), template, nil)
	}
	vm.Status.PrintableStatus = virt.VirtualMachineStatusProvisioning
	f.update(vm)
}

func (f *Fake) start(vm *virt.VirtualMachine) {
	if f.blocker != nil {
		vm.Status.Conditions = []virt.VirtualMachineCondition{*f.blocker}
		f.update(vm)
		return
	}
	if _, mounted := f.userData(vm); !mounted {
		return
	}
	f.call(http.MethodPost, f.path(virtAPI, "virtualmachineinstances", ""), virt.VirtualMachineInstance{
		TypeMeta: metav1.TypeMeta{APIVersion: "kubevirt.io/v1", Kind: "VirtualMachineInstance"}, ObjectMeta: metav1.ObjectMeta{Name: vm.Name},
		Status: virt.VirtualMachineInstanceStatus{Phase: virt.Running, Interfaces: []virt.VirtualMachineInstanceNetworkInterface{
			{Name: "default", IPs: []string{"192.0.2.1", "fe80::1"}}, {InterfaceName: "cni0", IPs: []string{"10.244.0.1"}},
		}},
	}, nil)
	vm.Status.PrintableStatus = virt.VirtualMachineStatusRunning
	f.update(vm)
}

func (f *Fake) userData(vm *virt.VirtualMachine) (data []byte, mounted bool) {
	for _, volume := range vm.Spec.Template.Spec.Volumes {
		if source := volume.CloudInitNoCloud; source != nil {
			secret, err := restapi.Get[corev1.Secret](f.t.Context(), f.cluster.Admin, f.path(coreAPI, "secrets", source.UserDataSecretRef.Name))
			if check(f.t, err); secret == nil {
				return nil, false
			}
			data = secret.Data["userdata"]
		}
	}
	return data, true
}

func (f *Fake) halt(vm *virt.VirtualMachine) {
	check(f.t, restapi.IgnoreNotFound(f.cluster.Admin.JSON(f.t.Context(), http.MethodDelete, f.path(virtAPI, "virtualmachineinstances", vm.Name), nil, nil)))
	vm.Status.PrintableStatus = virt.VirtualMachineStatusStopped
	f.update(vm)
}

func (f *Fake) collect(vm *virt.VirtualMachine) {
	for _, path := range f.dependents(vm) {
		f.call(http.MethodDelete, path, nil, nil)
	}
	vm.Finalizers = nil
	f.halt(vm)
}

// RoundTrip shortens pages, and serves the actions of KubeVirt's own API server.
func (f *Fake) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.RawQuery = strings.Replace(request.URL.RawQuery, "limit=500", fmt.Sprint("limit=", fakecloud.PageSize), 1)
	reply, err := f.cluster.Transport.RoundTrip(request)
	// The real server has checked the caller's rights by the time that it finds no such API.
	if err != nil || !strings.HasPrefix(request.URL.Path, actionsAPI) || reply.StatusCode != http.StatusNotFound {
		return reply, err
	}
	check(f.t, reply.Body.Close())
	recorder, vm := httptest.NewRecorder(), f.vm(path.Base(path.Dir(request.URL.Path)))
	if accept := request.Header.Get("Accept"); accept != "" && !strings.Contains(accept, "*/*") {
		recorder.WriteHeader(http.StatusNotAcceptable)
		return recorder.Result(), nil
	}
	if stopped := vm.Status.PrintableStatus == virt.VirtualMachineStatusStopped; stopped != (path.Base(request.URL.Path) == "start") {
		fakecloud.JSON(recorder, http.StatusConflict, metav1.Status{TypeMeta: metav1.TypeMeta{Kind: "Status"}, Message: "the VM is in the wrong state"})
		return recorder.Result(), nil
	}
	f.reboots[vm.Name]++
	f.halt(vm)
	f.start(f.vm(vm.Name))
	recorder.WriteHeader(http.StatusAccepted)
	return recorder.Result(), nil
}

func (f *Fake) plant(meta metav1.ObjectMeta) string {
	var vm virt.VirtualMachine
	f.call(http.MethodPost, f.path(virtAPI, "virtualmachines", ""), virt.VirtualMachine{
		TypeMeta: metav1.TypeMeta{APIVersion: "kubevirt.io/v1", Kind: "VirtualMachine"}, ObjectMeta: meta,
		Spec: virt.VirtualMachineSpec{Template: &virt.VirtualMachineInstanceTemplateSpec{}},
	}, &vm)
	f.start(&vm)
	return "kubevirt://" + vm.Name
}

func (f *Fake) obstruct(condition virt.VirtualMachineCondition) func(bool) {
	return func(on bool) {
		if f.blocker = nil; on {
			f.blocker = &condition
		}
	}
}

func (f *Fake) Backend() cloudtest.Backend {
	return cloudtest.Backend{
		Account:     cloud.Account{Endpoint: f.cluster.Admin.Base, Project: f.namespace, TLS: f.cluster.Transport.TLSClientConfig, Secret: map[string][]byte{"token": []byte(f.cluster.Token)}},
		Transport:   f,
		Config:      providertest.Config(f.t, config),
		BadConfig:   providertest.Config(f.t, strings.Replace(config, "ubuntu", "missing", 1)),
		WrongSecret: map[string][]byte{"token": []byte("wrong-token")},
		Secrets:     []string{f.cluster.Token, "wrong-token"},
		Advance:     f.advance,
		Instances: func() (ids []string) {
			for _, vm := range f.vms() {
				ids = append(ids, "kubevirt://"+vm.Name)
			}
			return ids
		},
		SideResources: func() []string { return f.dependents(nil) },
		UserData: func(id string) []byte {
			data, _ := f.userData(f.vm(id))
			return data
		},
		Reboots: func(id string) int { return f.reboots[f.vm(id).Name] },
		Plant:   func(name string) string { return f.plant(metav1.ObjectMeta{Name: name}) },
		Clone:   func(id string) string { return f.plant(metav1.ObjectMeta{Name: "copy", Labels: f.vm(id).Labels}) },
		Stop:    func(id string) { f.halt(f.vm(id)) },
		Destroy: func(id string) {
			foreground := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}
			f.call(http.MethodDelete, f.path(virtAPI, "virtualmachines", f.vm(id).Name), foreground, nil)
		},
		SetFull: f.obstruct(virt.VirtualMachineCondition{
			Type: "PodScheduled", Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: "0/3 nodes are available: 3 Insufficient memory.",
			LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour)),
		}),
		SetOverQuota: f.obstruct(virt.VirtualMachineCondition{
			Type: "Synchronized", Status: corev1.ConditionFalse, Reason: "FailedCreate", Message: `pods "virt-launcher-x" is forbidden: exceeded quota: compute`,
		}),
	}
}
