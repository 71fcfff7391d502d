package manager

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	kubescheme "k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/version"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset"
	"github.com/remuda-io/remuda/pkg/generated/informers"
)

const component = "remuda-controller-manager"

func newEnv(ctx context.Context, config *rest.Config, leading func() bool) (*framework.Env, func(), error) {
	config = rest.CopyConfig(config)
	// A newer server goes by this to keep the fields that this release does not know.
	config.UserAgent = component + "/" + version.API
	// The workers bound our concurrency, and the server's priority and fairness bounds the rest.
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fence{leading, next} })
	aggregated := rest.CopyConfig(config)
	aggregated.Wrap(func(next http.RoundTripper) http.RoundTripper { return newListRetrier(absentAPI{next}) })
	remuda, err := clientset.NewForConfig(aggregated)
	if err != nil {
		return nil, nil, err
	}
	protobuf := rest.CopyConfig(config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	protobuf.Wrap(newListRetrier)
	kube, err := kubernetes.NewForConfig(protobuf)
	if err != nil {
		return nil, nil, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(kubescheme.AddToScheme(scheme), v1beta1.AddToScheme(scheme)); err != nil {
		return nil, nil, err
	}

	events := record.NewBroadcaster(record.WithContext(ctx))
	events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: kube.CoreV1().Events("")})
	// The defaults would merge a pool's tenth event with the next, and drop all after the 25th.
	history := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: historyBurst, QPS: 1, KeyFunc: eachItsOwn}))
	history.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: kube.CoreV1().Events("")})

	env := &framework.Env{
		Config: config, Kube: kube, Remuda: remuda,
		Informers:       informers.NewSharedInformerFactoryWithOptions(remuda, 0, informers.WithTransform(slim)),
		KubeInformers:   kubeinformers.NewSharedInformerFactoryWithOptions(kube, 0, kubeinformers.WithTransform(slim)),
		SystemInformers: kubeinformers.NewSharedInformerFactoryWithOptions(kube, 0, kubeinformers.WithTransform(slim), kubeinformers.WithNamespace(v1beta1.SystemNamespace)),
		Recorder:        events.NewRecorder(scheme, corev1.EventSource{Component: component}),
		History:         history.NewRecorder(scheme, corev1.EventSource{Component: component}),
		Clock:           clock.RealClock{},
		Leading:         leading,
	}
	return env, func() { events.Shutdown(); history.Shutdown() }, env.Register()
}

// historyBurst is how many events about its Machines a pool gets at once. After that it gets one a second.
const historyBurst = 500

// eachItsOwn makes no two events similar.
func eachItsOwn(event *corev1.Event) (group, member string) {
	group, member = record.EventAggregatorByReasonFunc(event)
	return group + member, member
}

// slim drops from cached objects what is large and never read. A write without managed fields keeps the stored ones.
func slim(object any) (any, error) {
	if accessor, ok := object.(metav1.Object); ok {
		accessor.SetManagedFields(nil)
	}
	if node, ok := object.(*corev1.Node); ok {
		node.Status.Images = nil
	}
	return object, nil
}

// fillCaches starts the informers, and returns false if the context ends before they have synced.
func fillCaches(ctx context.Context, env *framework.Env) bool {
	env.Informers.StartWithContext(framework.ForInformers(ctx))
	env.KubeInformers.StartWithContext(framework.ForInformers(ctx))
	env.SystemInformers.StartWithContext(framework.ForInformers(ctx))
	for {
		waiting, stop := context.WithTimeout(ctx, time.Minute)
		var empty []string
		for _, caches := range []map[reflect.Type]bool{
			env.Informers.WaitForCacheSync(waiting.Done()), env.KubeInformers.WaitForCacheSync(waiting.Done()), env.SystemInformers.WaitForCacheSync(waiting.Done()),
		} {
			for kind, synced := range caches {
				if !synced {
					empty = append(empty, kind.Elem().Name())
				}
			}
		}
		if stop(); len(empty) == 0 || ctx.Err() != nil {
			return ctx.Err() == nil
		}
		slices.Sort(empty)
		klog.FromContext(ctx).Info("Some caches have not filled yet", "kinds", empty)
	}
}

func identityToken(env *framework.Env, serviceAccount string) func(context.Context, string) (string, error) {
	return func(ctx context.Context, audience string) (string, error) {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{audience}, ExpirationSeconds: new(int64(3600))}}
		issued, err := env.Kube.CoreV1().ServiceAccounts(v1beta1.SystemNamespace).CreateToken(ctx, serviceAccount, request, metav1.CreateOptions{})
		if err != nil {
			return "", fmt.Errorf("requesting a token for the ServiceAccount %s: %w", serviceAccount, err)
		}
		return issued.Status.Token, nil
	}
}
