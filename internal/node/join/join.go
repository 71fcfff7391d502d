// Package join gives a Machine what it needs to become a node: a bootstrap token, addresses and user
// data. It takes them back afterwards.
package join

import (
	"bytes"
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/bootstrap"
	"github.com/remuda-io/remuda/internal/node/ipam"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Joiner may be called concurrently, but not for one Machine.
type Joiner struct {
	env       *framework.Env
	cluster   *Cluster
	addresses *ipam.Allocator
	digester  *Digester
	tokens    *tokens
	// withoutFiles has the holders that are known to have been offered no files. It only saves calls.
	withoutFiles sync.Map
	// unsubscribeFailures counts, by Machine key, the failed attempts to unregister it.
	unsubscribeFailures sync.Map
}

// New returns a Joiner. Call it before the informers start. instances gives an account's latest inventory.
func New(env *framework.Env, instances func(account string) []cloud.Instance) *Joiner {
	cluster := NewCluster(env)
	return &Joiner{
		env: env, cluster: cluster, digester: NewDigester(env, cluster), tokens: newTokens(env, cluster),
		addresses: ipam.NewAllocator(env, ipam.Sources{Cluster: cluster.servers, Instances: instances}),
	}
}

// Addresses returns the Joiner's allocator.
func (j *Joiner) Addresses() *ipam.Allocator { return j.addresses }

// Prepared is what an instance is created with.
type Prepared struct {
	Boot        cloud.Boot
	ProfileHash string
	// Digests is nil for the user's own user data.
	Digests *v1beta1.JoinDigests
}

// Prepare returns a Machine's user data. A repeated call gives the same token and addresses.
func (j *Joiner) Prepare(ctx context.Context, m *v1beta1.Machine, traits cloud.Traits) (Prepared, error) {
	if m.Spec.OS.UserDataSecretRef != nil {
		boot, err := j.ownUserData(ctx, m, traits)
		return Prepared{Boot: boot}, err
	}
	profile, err := j.profile(ctx, m)
	if err != nil {
		return Prepared{}, err
	}
	if why := validation.Incompatibility(&profile.Spec, &m.Spec); why != "" {
		return Prepared{}, cloud.Errorf(cloud.InvalidConfig, "%s", why)
	}
	if err := j.cluster.checkTokenScope(m); err != nil {
		return Prepared{}, err
	}
	in := bootstrap.Input{Machine: m, Installation: j.env.Installation().ID, Profile: &profile.Spec, Secrets: map[v1beta1.SecretKeyReference][]byte{}}
	if in.Join, err = j.cluster.Settings(ctx); err != nil {
		return Prepared{}, err
	}
	for _, ref := range in.SecretsNeeded() {
		if in.Secrets[ref], err = j.secretValue(ctx, v1beta1.SystemNamespace, ref.Name, ref.Key); err != nil {
			return Prepared{}, err
		}
	}
	digests, err := j.digester.of(ctx, in)
	if err != nil {
		return Prepared{}, err
	}
	if in.ServiceRanges, err = j.cluster.ServiceRanges(ctx); err != nil {
		return Prepared{}, err
	}
	if in.Addresses, err = j.claimAddresses(ctx, m); err != nil {
		return Prepared{}, err
	}
	var fresh bool
	if in.Token, fresh, err = j.tokens.mint(ctx, m); err != nil {
		return Prepared{}, err
	}
	if fresh && m.Status.CreateRequestedAt == nil {
		j.withoutFiles.Store(holder(m), true)
	}
	if in.ControlPlane, err = j.controlPlane(ctx, in); err != nil {
		return Prepared{}, err
	}
	stages, err := bootstrap.Render(in, traits)
	if err != nil {
		return Prepared{}, err
	}
	return Prepared{Boot: stages.Boot, ProfileHash: rollout.ProfileHash(profile), Digests: digests}, j.offerFiles(ctx, m, in.Token, stages.Fetched)
}

// Release gives back what a Machine was assigned while it had an instance. Call it once that is gone.
func (j *Joiner) Release(ctx context.Context, m *v1beta1.Machine) error {
	if err := j.addresses.Free(ctx, m); err != nil {
		return err
	}
	return j.unsubscribe(ctx, m)
}

func (j *Joiner) ownUserData(ctx context.Context, m *v1beta1.Machine, traits cloud.Traits) (boot cloud.Boot, err error) {
	namespace := m.Namespace
	if m.Spec.ClassName != "" {
		namespace = v1beta1.SystemNamespace
	}
	if boot.UserData, err = j.secretValue(ctx, namespace, m.Spec.OS.UserDataSecretRef.Name, v1beta1.UserDataKey); err != nil {
		return boot, err
	}
	boot.Format, boot.Gzipped = cloud.CloudInit, bytes.HasPrefix(boot.UserData, []byte{0x1f, 0x8b})
	if bytes.HasPrefix(bytes.TrimSpace(boot.UserData), []byte("{")) {
		boot.Format = cloud.Ignition
	}
	if err := bootstrap.CheckSize(boot, traits); err != nil {
		return boot, err
	}
	boot.Addresses, err = j.claimAddresses(ctx, m)
	return boot, err
}

func (j *Joiner) profile(ctx context.Context, m *v1beta1.Machine) (*v1beta1.OperatingSystemProfile, error) {
	name := m.Spec.OS.ProfileName()
	profile, err := resolve.Profile(name, func(name string) (*v1beta1.OperatingSystemProfile, error) {
		return j.env.Remuda.MachineV1beta1().OperatingSystemProfiles().Get(ctx, name, metav1.GetOptions{})
	})
	if err == nil && profile == nil {
		return nil, framework.Blockerf(v1beta1.ReasonProfileMissing, "there is no OperatingSystemProfile %s; create it", name)
	} else if err != nil {
		return nil, err
	}
	return resolve.VersionFor(m, profile, j.env.Clock.Now()), nil
}

func (j *Joiner) claimAddresses(ctx context.Context, m *v1beta1.Machine) ([]cloud.StaticAddress, error) {
	addresses, err := j.addresses.Claim(ctx, m)
	if unavailable, ok := errors.AsType[ipam.Unavailable](err); ok {
		return nil, framework.Blockerf(v1beta1.ReasonNoAddress, "%s", unavailable)
	}
	return addresses, err
}

func (j *Joiner) secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	secret, err := j.env.Kube.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, framework.Blockerf(v1beta1.ReasonSecretMissing, "there is no Secret %s/%s; create it", namespace, name)
	}
	return secret, err
}

func (j *Joiner) secretValue(ctx context.Context, namespace, name, key string) ([]byte, error) {
	secret, err := j.secret(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	if len(secret.Data[key]) == 0 {
		return nil, framework.Blockerf(v1beta1.ReasonSecretMissing, "the Secret %s/%s has no %s; add it", namespace, name, key)
	}
	return secret.Data[key], nil
}
