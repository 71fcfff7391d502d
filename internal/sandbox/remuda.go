package sandbox

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/artifacts"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// The names that the chart uses too.
const (
	ServiceName    = "remuda-apiserver"
	APIServiceName = "v1beta1." + v1beta1.GroupName
)

// StoreMembers are the members of Remuda's etcd with Options.HighAvailability.
var StoreMembers = []string{"etcd-1", "etcd-2", "etcd-3"}

const balancer = "balancer"

// Replicas names the processes of APIServer or ControllerManager.
func (s *Sandbox) Replicas(server string) []string {
	if s.options.HighAvailability {
		return []string{server, server + "-2"}
	}
	names := []string{server}
	for i := 2; server == APIServer && i <= s.options.Members; i++ {
		names = append(names, fmt.Sprint(server, "-", i))
	}
	return names
}

// StoreDir is the directory of an API server's embedded etcd.
func (s *Sandbox) StoreDir(server string) string {
	return s.Path("store" + strings.TrimPrefix(server, APIServer))
}

// PeerAddress is where an API server listens for the other members, with Options.Members.
func (s *Sandbox) PeerAddress(server string) string { return s.Address(peerOf(server)) }

// embeddedFlags gives an API server its member, and with Options.Members that member its Node.
func (s *Sandbox) embeddedFlags(ctx context.Context, server string) ([]string, error) {
	flags := []string{"--data-dir=" + s.StoreDir(server)}
	if s.options.Members < 2 {
		return flags, nil
	}
	return append(flags, "--node-name="+server, "--store-peer-host=127.0.0.1", "--store-peer-port="+strconv.Itoa(s.ports[peerOf(server)])),
		s.Apply(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: server}})
}

func (s *Sandbox) withProfiling(flags ...string) []string {
	if s.options.Profiling {
		return append(flags, "--profiling")
	}
	return flags
}

func (s *Sandbox) remudaListeners() []string {
	names := append(s.Replicas(APIServer), s.Replicas(ControllerManager)...)
	if s.options.HighAvailability {
		names = append(names, balancer)
		for _, member := range StoreMembers {
			names = append(names, member, peerOf(member))
		}
	} else if s.options.Members > 1 {
		names = append(names, balancer)
		for _, server := range s.Replicas(APIServer) {
			names = append(names, peerOf(server))
		}
	}
	return names
}

func (s *Sandbox) startRemuda(ctx context.Context) error {
	startKubeControllers := func(context.Context) error { return s.StartKubeControllers() }
	for _, step := range []func(context.Context) error{
		s.applyRBAC, s.startAPIServers, startKubeControllers, s.startControllerManagers, s.CreateAccounts, s.admitVMs,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return s.WaitReady(ctx, KubeControllerManager)
}

func (s *Sandbox) applyRBAC(ctx context.Context) error {
	shipped, err := artifacts.RBAC()
	if err != nil {
		return err
	}
	objects := []runtime.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1beta1.SystemNamespace}}}
	for _, object := range shipped {
		objects = append(objects, object)
	}
	return s.Apply(ctx, objects...)
}

// ServiceAccountKubeconfig writes a kubeconfig with the identity of a service account in remuda-system.
// It contains a certificate, which unlike a token needs no kubelet to renew it.
func (s *Sandbox) ServiceAccountKubeconfig(name string) (path string, err error) {
	path = s.Path("pki", name+".kubeconfig")
	return path, s.writeKubeconfig(path, name, pkix.Name{
		CommonName:   serviceaccount.MakeUsername(v1beta1.SystemNamespace, name),
		Organization: serviceaccount.MakeGroupNames(v1beta1.SystemNamespace),
	})
}

func (s *Sandbox) startAPIServers(ctx context.Context) error {
	kubeconfig, err := s.ServiceAccountKubeconfig("remuda-apiserver")
	if err != nil {
		return err
	}
	serving, err := s.ca.issue(APIServer, pkix.Name{CommonName: ServiceName}, ServiceName+"."+v1beta1.SystemNamespace+".svc")
	if err != nil {
		return err
	}
	var external []string
	if s.options.HighAvailability {
		if external, err = s.StartStore(ctx); err != nil {
			return err
		}
	}
	front := APIServer
	if len(s.Replicas(APIServer)) > 1 {
		front = balancer
		if err := s.forward(s.Address(balancer), s.Replicas(APIServer)...); err != nil {
			return err
		}
	}
	for _, name := range s.Replicas(APIServer) {
		storage := []string{"--etcd-servers=" + strings.Join(external, ",")}
		if external == nil {
			if storage, err = s.embeddedFlags(ctx, name); err != nil {
				return err
			}
		}
		if err := s.RunComponent(name, APIServer, append(s.withProfiling(storage...),
			"--kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig,
			"--bind-address=127.0.0.1", "--secure-port="+strconv.Itoa(s.ports[name]),
			"--tls-cert-file="+serving.cert(), "--tls-private-key-file="+serving.key())...); err != nil {
			return err
		}
	}
	// The aggregator backs off from a server that does not answer, so it hears of this one only now.
	for _, name := range s.Replicas(APIServer) {
		if err := s.waitFor(ctx, name, func(ctx context.Context) error { return expectOK(ctx, "https://"+s.Address(name)+"/readyz") }); err != nil {
			return err
		}
	}
	if err := s.register(ctx, s.ports[front]); err != nil {
		return err
	}
	return s.WaitReady(ctx, APIServer)
}

// StartStore starts an etcd of three members, and returns their URLs.
func (s *Sandbox) StartStore(ctx context.Context) (urls []string, err error) {
	var members []string
	for _, name := range StoreMembers {
		members = append(members, name+"=http://"+s.Address(peerOf(name)))
		urls = append(urls, "http://"+s.Address(name))
	}
	for _, name := range StoreMembers {
		if err := s.RunComponent(name, Etcd, "--name="+name, "--data-dir="+s.Path(name), "--members="+strings.Join(members, ","),
			"--client-url=http://"+s.Address(name), "--peer-url=http://"+s.Address(peerOf(name))); err != nil {
			return nil, err
		}
	}
	return urls, s.WaitReady(ctx, StoreMembers[0])
}

// register points the aggregator at a port on loopback, which it can reach only through an ExternalName.
func (s *Sandbox) register(ctx context.Context, port int) error {
	return s.Apply(ctx,
		&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: v1beta1.SystemNamespace, Name: ServiceName},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
		},
		&apiregistrationv1.APIService{
			ObjectMeta: metav1.ObjectMeta{Name: APIServiceName},
			Spec: apiregistrationv1.APIServiceSpec{
				Group: v1beta1.GroupName, Version: v1beta1.SchemeGroupVersion.Version, GroupPriorityMinimum: 10, VersionPriority: 15,
				Service:  &apiregistrationv1.ServiceReference{Namespace: v1beta1.SystemNamespace, Name: ServiceName, Port: ptr.To(int32(port))},
				CABundle: s.ca.pem,
			},
		})
}

// aggregated succeeds once kube-apiserver serves Remuda's kinds, and lists them in its discovery.
func (s *Sandbox) aggregated(ctx context.Context) error {
	stored, err := s.dynamic.Resource(apiregistrationv1.SchemeGroupVersion.WithResource("apiservices")).Get(ctx, APIServiceName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	var service apiregistrationv1.APIService
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &service); err != nil {
		return err
	}
	if !helper.IsAPIServiceConditionTrue(&service, apiregistrationv1.Available) {
		return fmt.Errorf("the APIService is not available: %v", service.Status.Conditions)
	}
	if _, err := s.Remuda.MachineV1beta1().CloudAccounts().List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return err
	}
	_, lists, err := s.Kube.Discovery().ServerGroupsAndResources()
	for _, list := range lists {
		if list.GroupVersion == v1beta1.SchemeGroupVersion.String() && len(list.APIResources) > 0 {
			return nil
		}
	}
	return errors.Join(errors.New("discovery does not list Remuda's kinds"), err)
}

func (s *Sandbox) startControllerManagers(ctx context.Context) error {
	kubeconfig, err := s.ServiceAccountKubeconfig("remuda-controller-manager")
	if err != nil {
		return err
	}
	if err := s.ReleaseLeadership(ctx); err != nil {
		return err
	}
	for _, name := range s.Replicas(ControllerManager) {
		if err := s.RunComponent(name, ControllerManager, s.withProfiling("--kubeconfig="+kubeconfig, "--health-bind-address="+s.Address(name))...); err != nil {
			return err
		}
	}
	for _, name := range s.Replicas(ControllerManager) {
		if err := s.WaitReady(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// ReleaseLeadership saves the next controller-manager from waiting out the lease of one that was
// killed. No controller-manager may be running.
func (s *Sandbox) ReleaseLeadership(ctx context.Context) error {
	return s.Kube.CoordinationV1().Leases(v1beta1.SystemNamespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
}

// Leader names the controller-manager whose controllers run.
func (s *Sandbox) Leader(ctx context.Context) (name string, err error) {
	for _, name := range s.Replicas(ControllerManager) {
		if err = expectOK(ctx, "http://"+s.Address(name)+"/leader"); err == nil {
			return name, nil
		}
	}
	return "", err
}
