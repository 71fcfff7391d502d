package join

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/bootfiles"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// offerFiles puts what a machine fetches where the API server finds it. With nothing to offer it leaves an earlier
// offer in place, since the instance may have the user data that went with that.
func (j *Joiner) offerFiles(ctx context.Context, m *v1beta1.Machine, token string, files []byte) error {
	if files == nil {
		return nil
	}
	j.withoutFiles.Delete(holder(m))
	sealed, err := bootfiles.Seal(bootfiles.Key(token), files)
	if err != nil {
		return err
	}
	offer := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: bootfiles.ConfigMapName(m), Annotations: map[string]string{v1beta1.TokenHolderAnnotation: holder(m)}},
		BinaryData: map[string][]byte{bootfiles.DataKey: sealed},
	}
	configMaps := j.env.Kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace)
	_, err = configMaps.Create(ctx, offer, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		if err = j.withdrawFiles(ctx, m); err == nil {
			_, err = configMaps.Create(ctx, offer, metav1.CreateOptions{})
		}
	}
	if err != nil {
		return fmt.Errorf("storing the boot files: %w", err)
	}
	return nil
}

// withdrawFiles leaves those of another Machine with the same key.
func (j *Joiner) withdrawFiles(ctx context.Context, m *v1beta1.Machine) error {
	if _, none := j.withoutFiles.LoadAndDelete(holder(m)); none {
		return nil
	}
	configMaps := j.env.Kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace)
	offer, err := configMaps.Get(ctx, bootfiles.ConfigMapName(m), metav1.GetOptions{})
	if err == nil && offer.Annotations[v1beta1.TokenHolderAnnotation] == holder(m) {
		err = configMaps.Delete(ctx, offer.Name, *metav1.NewPreconditionDeleteOptions(string(offer.UID)))
	}
	if ignoreNotFound(err) != nil {
		return fmt.Errorf("withdrawing the boot files: %w", err)
	}
	return nil
}
