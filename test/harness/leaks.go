package harness

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// minSecretLength keeps out values, such as "wrong", that are ordinary words too.
const minSecretLength = 16

var (
	// confidentialKey matches the keys of a Secret that contain more than a name or an address.
	confidentialKey = regexp.MustCompile(`(?i)(password|secret|token|key|userdata)$`)
	privateKey      = regexp.MustCompile(`PRIVATE KEY-----(\\n|\s)+[A-Za-z0-9+/]{20}`)
)

// leakWatch remembers every credential and token, and every status and event, that a sandbox ever
// has. Most of them are gone by the time the last test ends.
type leakWatch struct {
	stop context.CancelFunc

	mu sync.Mutex
	// Both map a text to where it was seen.
	secrets, published map[string]string
}

func watchForLeaks(box *sandbox.Sandbox) *leakWatch {
	ctx, stop := context.WithCancel(context.Background())
	w := &leakWatch{stop: stop, secrets: map[string]string{}, published: map[string]string{}}
	kube := informers.NewSharedInformerFactory(box.Kube, 0)
	observe(w, kube.Core().V1().Secrets().Informer(), func(secret *corev1.Secret) {
		for key, value := range secret.Data {
			if confidentialKey.MatchString(key) && len(value) >= minSecretLength {
				where := fmt.Sprintf("%s of the Secret %s/%s", key, secret.Namespace, secret.Name)
				w.secrets[string(value)], w.secrets[base64.StdEncoding.EncodeToString(value)] = where, where
			}
		}
	})
	observe(w, kube.Core().V1().Events().Informer(), func(event *corev1.Event) {
		w.published[event.Message] = "the Event " + event.Namespace + "/" + event.Name
	})
	kube.Start(ctx.Done())

	remuda := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(box.Config), 0)
	// If this fails, find reports that it saw no status.
	if served, err := box.Kube.Discovery().ServerResourcesForGroupVersion(v1beta1.SchemeGroupVersion.String()); err == nil {
		for _, resource := range served.APIResources {
			if name, ok := strings.CutSuffix(resource.Name, "/status"); ok {
				observe(w, remuda.ForResource(v1beta1.SchemeGroupVersion.WithResource(name)).Informer(), func(object *unstructured.Unstructured) {
					status, _ := json.Marshal(object.Object["status"]) // it came from JSON
					w.published[string(status)] = fmt.Sprintf("the status of the %s %s", object.GetKind(), cache.MetaObjectToName(object))
				})
			}
		}
	}
	remuda.Start(ctx.Done())
	kube.WaitForCacheSync(ctx.Done())
	remuda.WaitForCacheSync(ctx.Done())
	return w
}

func observe[T any](w *leakWatch, informer cache.SharedIndexInformer, see func(*T)) {
	locked := func(object any) {
		w.mu.Lock()
		defer w.mu.Unlock()
		see(object.(*T))
	}
	// It fails only on an informer that has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: locked, UpdateFunc: func(_, object any) { locked(object) }})
}

// find ends the watch, and says where a credential or token shows in a log, an event or a status.
func (w *leakWatch) find(box *sandbox.Sandbox) []string {
	w.stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	if box == shared.sandbox && (len(w.secrets) == 0 || len(w.published) == 0) {
		return []string{"the search for leaks saw no Secret or no status"}
	}
	logs, err := os.ReadDir(box.Path("logs"))
	if err != nil {
		return []string{err.Error()}
	}
	for _, log := range logs {
		content, err := os.ReadFile(box.Path("logs", log.Name()))
		if err != nil {
			return []string{err.Error()}
		}
		w.published[string(content)] = "logs/" + log.Name()
	}
	return findLeaks(w.secrets, w.published)
}

// findLeaks reads each text once, however many secrets there are, by indexing them by their first bytes.
func findLeaks(secrets, published map[string]string) (leaks []string) {
	byStart := map[string][]string{}
	for secret := range secrets {
		byStart[secret[:minSecretLength]] = append(byStart[secret[:minSecretLength]], secret)
	}
	for text, where := range published {
		if strings.Contains(text, "PRIVATE KEY") && privateKey.MatchString(text) {
			leaks = append(leaks, "a private key shows in "+where)
		}
		found := map[string]bool{}
		for i := range max(0, len(text)-minSecretLength+1) {
			for _, secret := range byStart[text[i:i+minSecretLength]] {
				if !found[secret] && strings.HasPrefix(text[i:], secret) {
					found[secret] = true
					leaks = append(leaks, secrets[secret]+" shows in "+where)
				}
			}
		}
	}
	return leaks
}
