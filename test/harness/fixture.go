package harness

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset"
)

// Timeout bounds every wait. It is generous, because only a failing test reaches it.
const Timeout = 2 * time.Minute

// Fixture is one test's view of a sandbox. Its clients are the administrator's, and its methods fail the test.
type Fixture struct {
	T *testing.T
	// Ctx lasts through the test's cleanups.
	Ctx context.Context
	// Namespace is the test's own. Its name also suits the test's cluster-scoped objects.
	Namespace string

	// Timeout bounds each wait.
	Timeout time.Duration

	// Sandbox is nil in a Fixture from Attach.
	Sandbox *sandbox.Sandbox
	Config  *rest.Config
	Kube    kubernetes.Interface
	Remuda  clientset.Interface
	Dynamic dynamic.Interface
	Guests  Guests

	// kubectl is the program with the arguments that lead it to the cluster.
	kubectl    []string
	began      time.Time
	logOffsets map[string]int
}

// New runs a test in the shared sandbox, in parallel with others.
func New(t *testing.T) *Fixture {
	t.Helper()
	t.Parallel()
	f := newFixture(t, sharedSandbox(t))
	t.Cleanup(func() { f.removeNamespace(f.Namespace) })
	return f
}

// Serial runs a test alone in the shared sandbox, so that it may kill processes and change cluster-wide settings.
func Serial(t *testing.T) *Fixture {
	t.Helper()
	f := newFixture(t, sharedSandbox(t))
	t.Cleanup(func() {
		f.removeNamespace(f.Namespace)
		// The next test should not meet these Machines. One that this test has pinned on purpose may stay.
		_ = wait.PollUntilContextTimeout(f.Ctx, 100*time.Millisecond, 20*time.Second, true, func(ctx context.Context) (bool, error) {
			machines, err := f.Machines().List(ctx, metav1.ListOptions{})
			return err != nil || len(machines.Items) == 0, nil
		})
	})
	return f
}

func newFixture(t *testing.T, box *sandbox.Sandbox) *Fixture {
	t.Helper()
	f := Attach(t, box.Config, box.Kubectl(), "--kubeconfig="+box.Kubeconfig(), "--cache-dir="+box.Path("cache"))
	f.Sandbox, f.logOffsets = box, logSizes(box)
	return f
}

// Attach runs a test in a cluster that is no sandbox.
func Attach(t *testing.T, config *rest.Config, kubectl ...string) *Fixture {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	f := &Fixture{
		T: t, Ctx: ctx, Timeout: Timeout, Config: rest.CopyConfig(config), Kube: kubernetes.NewForConfigOrDie(config),
		Remuda: clientset.NewForConfigOrDie(config), Dynamic: dynamic.NewForConfigOrDie(config), kubectl: kubectl, began: time.Now(),
	}
	f.Guests = Guests{f}
	f.Namespace = f.createNamespace()
	return f
}

// Must fails the test on an error.
func (f *Fixture) Must(err error) {
	f.T.Helper()
	if err != nil {
		f.T.Fatal(err)
	}
}

// In returns the fixture for a subtest, or for another namespace.
func (f *Fixture) In(t *testing.T, namespace string) *Fixture {
	other := *f
	other.T, other.Namespace = t, namespace
	other.Guests = Guests{&other}
	return &other
}

// NewNamespace creates a further namespace, which is deleted with the test.
func (f *Fixture) NewNamespace() string {
	f.T.Helper()
	name := f.createNamespace()
	f.T.Cleanup(func() { f.removeNamespace(name) })
	return name
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

func (f *Fixture) createNamespace() string {
	f.T.Helper()
	name := fmt.Sprintf("%.24s-%s", notInNames.ReplaceAllString(strings.ToLower(strings.TrimPrefix(f.T.Name(), "Test")), ""), rand.String(5))
	_, err := f.Kube.CoreV1().Namespaces().Create(f.Ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	f.Must(err)
	// Pods are rejected until the namespace has this, and the controller that creates it may be a moment late.
	_, err = f.Kube.CoreV1().ServiceAccounts(name).Create(f.Ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		f.Must(err)
	}
	return name
}

// DescribeIfFailed logs the state of the test's namespace, if the test has failed.
func (f *Fixture) DescribeIfFailed() {
	if f.T.Failed() {
		state, _ := f.TryKubectl("", "get", "machinesets,machines,pods,events", "-o", "wide")
		f.T.Logf("namespace %s at the end:\n%s%s", f.Namespace, state, f.describeMachines(f.Namespace))
	}
}

// removeNamespace starts the deletion, and does not wait. Errors are left alone: a test may have
// deleted the namespace itself, or protected something in it.
func (f *Fixture) removeNamespace(name string) {
	f.In(f.T, name).DescribeIfFailed()
	// The namespace controller would wait five seconds before it did the same.
	for _, resource := range []string{"machinedeployments", "machinesets", "machines"} {
		_ = f.Dynamic.Resource(v1beta1.SchemeGroupVersion.WithResource(resource)).Namespace(name).DeleteCollection(f.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	}
	_ = f.Kube.CoreV1().Namespaces().Delete(f.Ctx, name, metav1.DeleteOptions{})
}

// Eventually waits until check returns nil, and fails with its last error.
func (f *Fixture) Eventually(what string, check func() error) {
	f.T.Helper()
	Within(f.T, f.Timeout, what, check)
}

// Eventually is Fixture.Eventually for a test that has no Fixture.
func Eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	Within(t, Timeout, what, check)
}

// Within is Eventually with another bound.
func Within(t *testing.T, timeout time.Duration, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for pause := 25 * time.Millisecond; ; pause = min(pause*3/2, 500*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", timeout, what, err)
		}
		time.Sleep(pause)
	}
}

// Consistently fails if check returns an error at any time in a period. It is for what must not happen.
func (f *Fixture) Consistently(period time.Duration, what string, check func() error) {
	f.T.Helper()
	for end := time.Now().Add(period); ; time.Sleep(200 * time.Millisecond) {
		if err := check(); err != nil {
			f.T.Fatalf("%s did not stay true: %v", what, err)
		}
		if time.Now().After(end) {
			return
		}
	}
}

// As returns clients that impersonate a user.
func (f *Fixture) As(user string, groups ...string) (kubernetes.Interface, clientset.Interface) {
	config := rest.CopyConfig(f.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	return kubernetes.NewForConfigOrDie(config), clientset.NewForConfigOrDie(config)
}
