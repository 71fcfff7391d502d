// Package osprofile keeps the built-in OperatingSystemProfiles on show. Rendering does not need the objects.
package osprofile

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// New returns the controller.
func New(env *framework.Env) (framework.Controller, error) {
	profiles := env.Informers.Machine().V1beta1().OperatingSystemProfiles()
	worker := framework.NewWorker("osprofile", 1, func(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
		builtIn := v1beta1.BuiltInProfile(name.Name)
		if _, err := profiles.Lister().Get(name.Name); err == nil || builtIn == nil {
			return 0, nil
		}
		if env.Installation().Hold != "" {
			return time.Minute, nil
		}
		_, err := env.Remuda.MachineV1beta1().OperatingSystemProfiles().Create(ctx, builtIn, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			err = nil
		}
		return 0, err
	})
	framework.Watch(profiles.Informer(), func(before, after *v1beta1.OperatingSystemProfile) {
		if after == nil {
			worker.Enqueue(before)
		}
	})
	for _, name := range v1beta1.BuiltInProfiles() {
		worker.Add(cache.ObjectName{Name: name})
	}
	return worker, nil
}
