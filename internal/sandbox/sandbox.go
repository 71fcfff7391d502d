// Package sandbox runs a whole cluster on loopback: Kubernetes' control plane, Remuda, two simulated
// clouds, and simulated kubelets for their instances. It is also the harness of the end-to-end tests.
//
// Every part but Kubernetes' own programs is the calling program, started again: see package component.
package sandbox

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/remuda-io/remuda/internal/sandbox/guest"
	"github.com/remuda-io/remuda/internal/sandbox/hypervisor"
	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/internal/sandbox/process"
	"github.com/remuda-io/remuda/pkg/generated/clientset"
)

// The components. Each has pids/NAME and logs/NAME.log.
const (
	Etcd                  = "etcd"
	KubeAPIServer         = "kube-apiserver"
	KubeControllerManager = "kube-controller-manager"
	KubeScheduler         = "kube-scheduler"
	APIServer             = "apiserver"
	ControllerManager     = "controller-manager"
	VCSim                 = "vcsim"
	Simulated             = "simulated"
)

// ComponentArgument is the first argument of a program that has been started as a component.
const ComponentArgument = "component"

// Options say what a sandbox contains.
type Options struct {
	// Dir contains all its state.
	Dir string
	// KubeBinDir and KubernetesVersion are passed to kubebin.Find.
	KubeBinDir        string
	KubernetesVersion string
	// CallDelay is added to each vCenter call, and CloneDelay to each clone task.
	CallDelay  time.Duration
	CloneDelay time.Duration
	// NoGuests leaves instances as they are, so that Machines stop at Provisioned.
	NoGuests bool
	// NoRemuda starts only kube-apiserver and the clouds, for a caller that installs Remuda itself.
	NoRemuda bool
	// SyncEtcd has the cluster's etcd sync to disk, as a real one does.
	SyncEtcd bool
	// Profiling has Remuda's servers serve /debug/pprof/.
	Profiling bool
	// HighAvailability runs two of each of Remuda's servers, on an etcd of three members.
	HighAvailability bool
	// Members runs so many API servers, if it is above one, each with a member of the embedded etcd and a Node of its name.
	Members int
	// VMs adds the libvirt of this machine as a third cloud.
	VMs *VMOptions
	// Log gets progress and restarts.
	Log *slog.Logger
}

// Sandbox is a running cluster. Its clients are the administrator's.
type Sandbox struct {
	Config    *rest.Config
	Kube      kubernetes.Interface
	Remuda    clientset.Interface
	Processes *process.Supervisor
	// Guests is nil with Options.NoGuests.
	Guests *guest.Guests

	options  Options
	self     string
	programs kubebin.Paths
	ports    ports
	ca       *authority
	dynamic  dynamic.Interface
	// hypervisor is nil without Options.VMs.
	hypervisor *hypervisor.Hypervisor

	// lifetime ends the goroutines in background.
	lifetime   context.Context
	end        context.CancelFunc
	background sync.WaitGroup
	closers    []io.Closer
}

// Start returns once the sandbox is ready. The context bounds only the start; Stop ends the sandbox.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	s := &Sandbox{options: options}
	if err := s.claimDir(); err != nil {
		return nil, err
	}
	s.lifetime, s.end = context.WithCancel(context.WithoutCancel(ctx))
	steps := []func(context.Context) error{s.prepareHypervisor, s.prepare, s.connect, s.startEtcd, s.startClouds, s.startKubeAPIServer, s.describeCluster}
	if !options.NoGuests {
		steps = append(steps, s.startGuests)
	}
	if !options.NoRemuda {
		steps = append(steps, s.startRemuda)
	}
	for _, step := range append(steps, s.markReady) {
		if err := step(ctx); err != nil {
			s.Stop()
			return nil, err
		}
	}
	return s, nil
}

// Stop ends every process. The folder stays, for the next Start.
func (s *Sandbox) Stop() {
	_ = os.Remove(s.Path("ready"))
	s.end()
	s.background.Wait()
	if s.Processes != nil {
		s.Processes.StopAll()
	}
	for _, closer := range slices.Backward(s.closers) {
		_ = closer.Close()
	}
}

// claimDir locks the folder. It rejects one with someone else's files, since it overwrites such
// common names as kubeconfig and bin/kubectl.
func (s *Sandbox) claimDir() (err error) {
	if s.options.Dir, err = filepath.Abs(s.options.Dir); err != nil {
		return err
	}
	if _, err := os.Stat(s.Path(lockFile)); errors.Is(err, fs.ErrNotExist) {
		for _, name := range []string{"kubeconfig", "bin/kubectl", "pki", "pids", "etcd", "store"} {
			if _, err := os.Lstat(s.Path(name)); err == nil {
				return fmt.Errorf("%s is not a sandbox's folder, and its %s would be overwritten: choose another --dir", s.options.Dir, name)
			}
		}
	}
	if err := os.MkdirAll(s.options.Dir, 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(s.Path(lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = lock.Close()
		return fmt.Errorf("another sandbox is running in %s: %w", s.options.Dir, err)
	}
	s.closers = append(s.closers, lock)
	return os.RemoveAll(s.Path("ready"))
}

const lockFile = "sandbox.lock"

func (s *Sandbox) prepare(ctx context.Context) (err error) {
	if s.self, err = os.Executable(); err != nil {
		return err
	}
	if s.programs, err = kubebin.Find(ctx, s.options.KubeBinDir, s.options.KubernetesVersion, s.options.Log); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(s.Path("bin"), 0o755), os.MkdirAll(s.Path("pki"), 0o700), os.RemoveAll(s.Kubectl())); err != nil {
		return err
	}
	if err := os.Symlink(s.programs[kubebin.Kubectl], s.Kubectl()); err != nil {
		return err
	}
	if err := s.linkPlugin(); err != nil {
		return err
	}
	listeners := append([]string{Etcd, peerOf(Etcd), KubeAPIServer, VCSim, controlOf(VCSim), Simulated}, s.remudaListeners()...)
	if s.ports, err = choosePorts(s.options.Dir, listeners); err != nil {
		return err
	}
	if s.ca, err = loadOrCreateAuthority(keyPair(s.Path("pki", "ca"))); err != nil {
		return err
	}
	s.Processes, err = process.NewSupervisor(s.options.Dir, s.options.Log)
	return err
}

// linkPlugin puts the kubectl plugin beside kubectl, if it was built or unpacked beside this program.
func (s *Sandbox) linkPlugin() error {
	const plugin = "kubectl-remuda"
	built, link := filepath.Join(filepath.Dir(s.self), plugin), s.Path("bin", plugin)
	if _, err := os.Stat(built); err != nil || built == link {
		return nil
	}
	return errors.Join(os.RemoveAll(link), os.Symlink(built, link))
}

func (s *Sandbox) connect(context.Context) (err error) {
	if err := s.writeKubeconfig(s.Kubeconfig(), "admin", pkix.Name{CommonName: "admin", Organization: []string{user.SystemPrivilegedGroup}}); err != nil {
		return err
	}
	if s.Config, err = clientcmd.BuildConfigFromFlags("", s.Kubeconfig()); err != nil {
		return err
	}
	s.Config.QPS = -1
	s.Config.WarningHandler = rest.NoWarnings{}
	if s.Kube, err = kubernetes.NewForConfig(s.Config); err != nil {
		return err
	}
	if s.Remuda, err = clientset.NewForConfig(s.Config); err != nil {
		return err
	}
	s.dynamic, err = dynamic.NewForConfig(s.Config)
	return err
}

func (s *Sandbox) markReady(context.Context) error {
	return os.WriteFile(s.Path("ready"), nil, 0o644)
}

// RunComponent starts one of this program's own components, and keeps it running under a name.
func (s *Sandbox) RunComponent(name, component string, args ...string) error {
	return s.Processes.Run(process.Spec{
		Name:    name,
		Command: append([]string{s.self, ComponentArgument, component}, args...),
		Grace:   5 * time.Second,
	})
}

// Path returns the path of a file in the sandbox's folder.
func (s *Sandbox) Path(elements ...string) string {
	return filepath.Join(append([]string{s.options.Dir}, elements...)...)
}

// Kubeconfig is the path of the administrator's kubeconfig.
func (s *Sandbox) Kubeconfig() string { return s.Path("kubeconfig") }

// Kubectl is the path of kubectl.
func (s *Sandbox) Kubectl() string { return s.Path("bin", "kubectl") }

// AuditLogPath is the file in which kube-apiserver records each write that Remuda asks for.
func (s *Sandbox) AuditLogPath() string { return s.Path("logs", "audit.log") }

// Address is the host and port on which a component listens. The controller-manager's serves /metrics.
func (s *Sandbox) Address(component string) string { return loopback(s.ports[component]) }

func peerOf(member string) string       { return member + "-peer" }
func controlOf(simulator string) string { return simulator + "-control" }
