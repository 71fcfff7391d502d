package join

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/bootstrap"
	"github.com/remuda-io/remuda/internal/node/kubeadm"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// controlPlaneGroup may read the uploaded certificates and kubeadm's configuration. No worker's token is in it.
const controlPlaneGroup = v1beta1.BootstrapGroup + "-control-plane"

func tokenGroups(m *v1beta1.Machine) string {
	groups := v1beta1.BootstrapGroup + "," + v1beta1.BootstrapGroupOf(m.Spec.Key)
	if m.Spec.Role == v1beta1.RoleControlPlane {
		groups += "," + controlPlaneGroup
	}
	return groups
}

// controlPlane uploads the PKI for a control-plane Machine, and returns what it needs to fetch that.
func (j *Joiner) controlPlane(ctx context.Context, in bootstrap.Input) (*bootstrap.ControlPlane, error) {
	if in.Machine.Spec.Role != v1beta1.RoleControlPlane {
		return nil, nil
	}
	settings, pki, err := j.kubeadmSettings(ctx, in)
	if unusable, ok := errors.AsType[kubeadm.Unusable](err); ok {
		return nil, framework.Blockerf(v1beta1.ReasonControlPlaneUnusable, "%s", unusable)
	} else if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, file := range settings.ExtraFiles {
		if files[file.Path], err = j.secretValue(ctx, v1beta1.SystemNamespace, file.SecretRef.Name, file.Key); err != nil {
			return nil, err
		}
	}
	key, sealed, err := pki.Seal(in.Token)
	if err != nil {
		return nil, err
	}
	return &bootstrap.ControlPlane{CertificateKey: hex.EncodeToString(key), Files: files}, j.upload(ctx, in.Machine, sealed)
}

func (j *Joiner) kubeadmSettings(ctx context.Context, in bootstrap.Input) (*v1beta1.KubeadmSettings, *kubeadm.PKI, error) {
	set, err := j.env.Remuda.MachineV1beta1().ControlPlaneMachineSets(v1beta1.SystemNamespace).Get(ctx, v1beta1.ControlPlaneMachineSetName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && set.Spec.Kubeadm.PKISecretRef == nil) {
		return nil, nil, kubeadm.Unusable("a control-plane machine joins with the PKI in the ControlPlaneMachineSet's spec.kubeadm.pkiSecretRef; set that")
	} else if err != nil {
		return nil, nil, err
	}
	config, err := kubeadm.ReadConfig(ctx, j.env.Kube)
	if err != nil {
		return nil, nil, err
	}
	if version := in.Machine.Spec.KubernetesVersion; config.Version != version {
		return nil, nil, kubeadm.Unusable(fmt.Sprintf("kubeadm-config would have it join at %s, not %s; delete the Machine", config.Version, version))
	}
	secret, err := j.secret(ctx, v1beta1.SystemNamespace, set.Spec.Kubeadm.PKISecretRef.Name)
	if err != nil {
		return nil, nil, err
	}
	pki, err := kubeadm.ParsePKI(secret, config.ExternalEtcd)
	if err == nil && !pki.TrustedBy(in.Join.CABundle) {
		err = kubeadm.Unusable("ca.crt in the Secret " + secret.Name + " is not this cluster's CA; copy the PKI from a control-plane machine")
	}
	return &set.Spec.Kubeadm, pki, err
}

// upload stores the certificates as a dependent of the Machine's token, so that they are deleted with it.
// kubeadm knows only one such Secret, so machines take turns.
func (j *Joiner) upload(ctx context.Context, m *v1beta1.Machine, sealed map[string][]byte) error {
	secrets := j.tokens.secrets
	token, err := secrets.Get(ctx, TokenSecretName(m), metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading the bootstrap token: %w", err)
	}
	upload := &corev1.Secret{Data: sealed, ObjectMeta: metav1.ObjectMeta{
		Name:            kubeadm.CertsSecretName,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: token.Name, UID: token.UID, Controller: new(true)}},
	}}
	earlier, err := secrets.Get(ctx, upload.Name, metav1.GetOptions{})
	if err == nil && metav1.IsControlledBy(earlier, token) {
		upload.ResourceVersion = earlier.ResourceVersion
		_, err = secrets.Update(ctx, upload, metav1.UpdateOptions{})
		return err
	}
	if err == nil {
		err = j.clearUpload(ctx, earlier)
	}
	if ignoreNotFound(err) != nil {
		return err
	}
	_, err = secrets.Create(ctx, upload, metav1.CreateOptions{})
	return err
}

// clearUpload deletes an upload unless another Machine is joining with it. Overwriting it would race
// with the garbage collector, which may have condemned it already.
func (j *Joiner) clearUpload(ctx context.Context, upload *corev1.Secret) error {
	if owner := metav1.GetControllerOfNoCopy(upload); owner != nil {
		token, err := j.tokens.secrets.Get(ctx, owner.Name, metav1.GetOptions{})
		if ignoreNotFound(err) != nil {
			return err
		}
		if err == nil && token.UID == owner.UID && token.Annotations[v1beta1.TokenHolderAnnotation] != "" {
			return framework.Blockerf(v1beta1.ReasonTokenTaken, "another control-plane machine is joining; this ends when it has joined, or is deleted")
		}
	}
	return j.tokens.secrets.Delete(ctx, upload.Name, *metav1.NewPreconditionDeleteOptions(string(upload.UID)))
}
