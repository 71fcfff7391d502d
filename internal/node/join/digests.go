package join

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/bootstrap"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// DigestKeySecret, in remuda-system, has the key with which the values of Secrets are digested. Tenants can read a
// Machine's digests, and could otherwise test guesses at a password against them.
const DigestKeySecret = "remuda-digest-key"

// Digester says whether the settings that a machine joined with have been rotated.
type Digester struct {
	env     *framework.Env
	cluster *Cluster
	secrets corelisters.SecretNamespaceLister
}

// NewDigester returns a Digester. Call it before the informers start.
func NewDigester(env *framework.Env, cluster *Cluster) *Digester {
	return &Digester{env, cluster, env.SystemInformers.Core().V1().Secrets().Lister().Secrets(v1beta1.SystemNamespace)}
}

func digest(key, value []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write(value)
	return hex.EncodeToString(mac.Sum(nil)[:6])
}

// key creates the key if there is none, and returns it with its ID.
func (d *Digester) key(ctx context.Context) (key []byte, id string, err error) {
	secret, err := d.secrets.Get(DigestKeySecret)
	if err != nil {
		secrets := d.env.Kube.CoreV1().Secrets(v1beta1.SystemNamespace)
		secret, err = secrets.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: DigestKeySecret}, Immutable: new(true), Data: map[string][]byte{"key": []byte(rand.Text())},
		}, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			secret, err = secrets.Get(ctx, DigestKeySecret, metav1.GetOptions{})
		}
		if err != nil {
			return nil, "", fmt.Errorf("getting the Secret %s: %w", DigestKeySecret, err)
		}
	}
	return secret.Data["key"], digest(secret.Data["key"], nil), nil
}

// of returns the digests of what a machine is given.
func (d *Digester) of(ctx context.Context, in bootstrap.Input) (*v1beta1.JoinDigests, error) {
	digests := rollout.JoinDigests(in.Join)
	for _, ref := range in.LastingSecrets() {
		key, id, err := d.key(ctx)
		if err != nil {
			return nil, err
		}
		if value, found := in.Secrets[ref]; found {
			digests.KeyID, digests.Secrets = id, append(digests.Secrets, v1beta1.SecretDigest{Name: ref.Name, Key: ref.Key, Digest: digest(key, value)})
		}
	}
	return &digests, nil
}

// Current returns the digests that a machine with a profile would get now.
func (d *Digester) Current(ctx context.Context, profile *v1beta1.OperatingSystemProfileSpec) (*v1beta1.JoinDigests, error) {
	settings, err := d.settings(ctx, false)
	if err != nil {
		return nil, err
	}
	in := bootstrap.Input{Profile: profile, Join: settings, Secrets: map[v1beta1.SecretKeyReference][]byte{}}
	for _, ref := range in.LastingSecrets() {
		if secret, err := d.secrets.Get(ref.Name); err == nil && len(secret.Data[ref.Key]) > 0 {
			in.Secrets[ref] = secret.Data[ref.Key]
		}
	}
	return d.of(ctx, in)
}

// Fleet returns the digests that do not depend on a profile or a Secret.
func (d *Digester) Fleet(ctx context.Context) (v1beta1.JoinDigests, error) {
	settings, err := d.settings(ctx, false)
	return rollout.JoinDigests(settings), err
}

// settings leaves the CA out if the cluster publishes none.
func (d *Digester) settings(ctx context.Context, live bool) (v1beta1.JoinSettings, error) {
	settings := d.cluster.configured()
	if live {
		d.cluster.published.forget()
	}
	return settings, ignoreBlocker(d.cluster.fillInServer(ctx, &settings))
}

// Rotated names what has changed since a machine was given its digests. What is missing now is no change, because no
// replacement could be created. If the key has been lost, it digests the Secrets again as they are now.
//
// With live, it believes no cache that the machine's user data may be newer than.
func (d *Digester) Rotated(ctx context.Context, given *v1beta1.JoinDigests, live bool) (changed []string, err error) {
	settings, err := d.settings(ctx, live)
	if err != nil {
		return nil, err
	}
	changed = rollout.JoinDrift(given, rollout.JoinDigests(settings))
	if len(given.Secrets) == 0 {
		return changed, nil
	}
	key, id, err := d.key(ctx)
	if err != nil {
		return nil, err
	}
	for i, value := range given.Secrets {
		secret, err := d.secrets.Get(value.Name)
		if live {
			secret, err = d.env.Kube.CoreV1().Secrets(v1beta1.SystemNamespace).Get(ctx, value.Name, metav1.GetOptions{})
		}
		switch name := "the Secret " + value.Name; {
		case ignoreNotFound(err) != nil:
			return nil, err
		case err != nil || len(secret.Data[value.Key]) == 0:
		case given.KeyID != id:
			given.Secrets[i].Digest = digest(key, secret.Data[value.Key])
		case value.Digest != digest(key, secret.Data[value.Key]) && !slices.Contains(changed, name):
			changed = append(changed, name)
		}
	}
	given.KeyID = id
	return changed, nil
}
