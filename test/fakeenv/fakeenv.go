// Package fakeenv runs a controller in memory, inside a synctest bubble, for tests of its decisions.
package fakeenv

import (
	"encoding/json"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubeinformers "k8s.io/client-go/informers"
	kubefake "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/generated/clientset/fake"
	"github.com/remuda-io/remuda/pkg/generated/informers"
)

// Installation is the installation's ID.
const Installation = "installation"

// Env is a framework.Env on fake clients, with a Cloud behind the provider "simulated".
type Env struct {
	*framework.Env
	T        *testing.T
	API      *fake.Clientset
	Cloud    *Cloud
	Accounts *account.Manager
}

// New returns an Env whose informers have not started.
func New(t *testing.T) *Env {
	kube, api := kubefake.NewSimpleClientset(installationConfigMap("")), fake.NewSimpleClientset()
	api.PrependReactor("patch", "*", checkVersion(api.Tracker()))
	leading := func() bool { return true }
	e := &Env{T: t, API: api, Cloud: &Cloud{}, Env: &framework.Env{
		Kube: kube, Remuda: api, Recorder: &record.FakeRecorder{}, Clock: clock.RealClock{}, Leading: leading,
		Informers:       informers.NewSharedInformerFactory(api, 0),
		KubeInformers:   kubeinformers.NewSharedInformerFactory(kube, 0),
		SystemInformers: kubeinformers.NewSharedInformerFactoryWithOptions(kube, 0, kubeinformers.WithNamespace(v1beta1.SystemNamespace)),
	}}
	e.Accounts = account.NewManager(account.Options{Providers: map[string]cloud.Provider{"simulated": e.Cloud}, Clock: e.Clock, Leading: leading})
	e.Must(e.Register())
	return e
}

// checkVersion gives patches the API server's optimistic locking, which the fake lacks.
func checkVersion(tracker clienttesting.ObjectTracker) clienttesting.ReactionFunc {
	return func(action clienttesting.Action) (bool, runtime.Object, error) {
		request := action.(clienttesting.PatchActionImpl)
		stored, err := tracker.Get(request.Resource, request.Namespace, request.Name)
		if err != nil {
			return true, nil, err
		}
		var patch unstructured.Unstructured
		if err := json.Unmarshal(request.Patch, &patch.Object); err != nil {
			return true, nil, err
		}
		current := stored.(metav1.Object).GetResourceVersion()
		if read := patch.GetResourceVersion(); read != "" && read != current {
			return true, nil, apierrors.NewConflict(request.Resource.GroupResource(), request.Name, errors.New("it has changed"))
		}
		version, _ := strconv.Atoi(current) // a new object has none
		patch.SetResourceVersion(strconv.Itoa(version + 1))
		if request.Patch, err = json.Marshal(patch.Object); err != nil {
			return true, nil, err
		}
		return clienttesting.ObjectReaction(tracker)(request)
	}
}

// Must fails the test on an error.
func (e *Env) Must(err error) {
	e.T.Helper()
	if err != nil {
		e.T.Fatal(err)
	}
}

// Run fills the caches, and runs a controller until the test ends.
func (e *Env) Run(controller framework.Controller, err error) {
	e.T.Helper()
	e.Must(err)
	ctx := e.T.Context()
	e.Informers.StartWithContext(ctx)
	e.KubeInformers.StartWithContext(ctx)
	e.SystemInformers.StartWithContext(ctx)
	synctest.Wait()
	go controller.Run(ctx)
}

// Pass lets time go by, and returns once all that was due has been done.
func (*Env) Pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// SetHold sets the hold, or releases it if the text is empty.
func (e *Env) SetHold(text string) {
	e.T.Helper()
	_, err := e.Kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace).Update(e.T.Context(), installationConfigMap(text), metav1.UpdateOptions{})
	e.Must(err)
	synctest.Wait()
}

func installationConfigMap(hold string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1beta1.SystemNamespace, Name: installation.ConfigMapName},
		Data:       map[string]string{installation.IDKey: Installation, installation.HoldKey: hold},
	}
}
