package join

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func holder(m *v1beta1.Machine) string { return m.Namespace + "/" + m.Name + "/" + m.Spec.Key }

// tokenID is derived from the key, so that a token is found without listing Secrets.
func tokenID(m *v1beta1.Machine) string {
	sum := sha256.Sum256([]byte(m.Spec.Key))
	digits := new(big.Int).SetBytes(sum[:]).Text(36)
	return digits[len(digits)-bootstrapapi.BootstrapTokenIDBytes:]
}

// TokenSecretName returns the name, in kube-system, of a Machine's bootstrap token.
func TokenSecretName(m *v1beta1.Machine) string {
	return bootstraputil.BootstrapTokenSecretName(tokenID(m))
}

// tokens mints, extends and revokes bootstrap tokens. What it remembers only saves calls.
type tokens struct {
	env     *framework.Env
	cluster *Cluster
	secrets corev1client.SecretInterface
	known   sync.Map // holder to lease
	skew    recent[time.Duration]
}

// lease is what is remembered of a token: which Secret it is, and when to look at it again.
type lease struct {
	uid types.UID
	due time.Time
}

func newTokens(env *framework.Env, cluster *Cluster) *tokens {
	return &tokens{env: env, cluster: cluster, secrets: env.Kube.CoreV1().Secrets(metav1.NamespaceSystem)}
}

// now returns the API server's time, since that is what a token expires by. A dry run is the one call
// whose answer contains it.
func (t *tokens) now(ctx context.Context) time.Time {
	skew, _ := t.skew.get(ctx, t.env.Clock, func(ctx context.Context) (time.Duration, error) {
		asked := t.env.Clock.Now()
		probe, err := t.secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "remuda-clock"}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil || probe.CreationTimestamp.IsZero() {
			return 0, nil // our own clock is the next best
		}
		return probe.CreationTimestamp.Sub(asked), nil // so a slow answer lengthens a token, and never shortens it
	})
	return t.env.Clock.Now().Add(skew)
}

func (t *tokens) lifetimes() (ttl, limit time.Duration) {
	settings := v1beta1.WithDefaults(new(t.cluster.configured()))
	return settings.TokenTTL.Duration, settings.TokenLimit.Duration
}

// mint returns a Machine's token, which is fresh unless it had one.
func (t *tokens) mint(ctx context.Context, m *v1beta1.Machine) (token string, fresh bool, _ error) {
	random, err := bootstraputil.GenerateBootstrapToken()
	if err != nil {
		return "", false, err
	}
	ttl, _ := t.lifetimes()
	secret, err := t.secrets.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: TokenSecretName(m), Annotations: map[string]string{v1beta1.TokenHolderAnnotation: holder(m), v1beta1.TokenSpentAnnotation: ""}},
		Type:       bootstrapapi.SecretTypeBootstrapToken,
		Data: map[string][]byte{
			bootstrapapi.BootstrapTokenIDKey:               []byte(tokenID(m)),
			bootstrapapi.BootstrapTokenSecretKey:           []byte(random[len(random)-bootstrapapi.BootstrapTokenSecretBytes:]),
			bootstrapapi.BootstrapTokenExpirationKey:       []byte(t.now(ctx).Add(ttl).UTC().Format(time.RFC3339)),
			bootstrapapi.BootstrapTokenUsageAuthentication: []byte("true"),
			bootstrapapi.BootstrapTokenExtraGroupsKey:      []byte(tokenGroups(m)),
		},
	}, metav1.CreateOptions{})
	switch {
	case err == nil:
		fresh = true
		t.known.Store(holder(m), lease{secret.UID, t.env.Clock.Now().Add(ttl / 2)})
	case !apierrors.IsAlreadyExists(err):
		return "", false, fmt.Errorf("creating the bootstrap token: %w", err)
	default:
		if secret, err = t.find(ctx, m); err != nil {
			return "", false, err
		}
		if secret == nil {
			return "", false, framework.Blockerf(v1beta1.ReasonTokenTaken, "the Secret kube-system/%s is another machine's token; this ends when that machine joins", TokenSecretName(m))
		}
		if _, err := t.renew(ctx, m, secret); err != nil {
			return "", false, err
		}
	}
	return bootstraputil.TokenFromIDAndSecret(tokenID(m), string(secret.Data[bootstrapapi.BootstrapTokenSecretKey])), fresh, nil
}

// find returns a Machine's token, or nil if it has none.
func (t *tokens) find(ctx context.Context, m *v1beta1.Machine) (*corev1.Secret, error) {
	secret, err := t.secrets.Get(ctx, TokenSecretName(m), metav1.GetOptions{})
	if err != nil || secret.Annotations[v1beta1.TokenHolderAnnotation] != holder(m) {
		return nil, ignoreNotFound(err)
	}
	return secret, nil
}

// deadline is when a token stops being extended. The limit runs from when the instance is complete,
// because a create may rightly wait for days for quota.
func (t *tokens) deadline(m *v1beta1.Machine) (at time.Time, limited bool) {
	if m.Status.ProvisionedAt == nil {
		return time.Time{}, false
	}
	_, limit := t.lifetimes()
	return m.Status.ProvisionedAt.Add(limit), true
}

// renew gives a token its full time again, as far as the limit allows, and returns when that is next due.
func (t *tokens) renew(ctx context.Context, m *v1beta1.Machine, secret *corev1.Secret) (time.Duration, error) {
	ttl, _ := t.lifetimes()
	next := ttl / 2
	if deadline, limited := t.deadline(m); limited && deadline.Sub(t.env.Clock.Now()) < ttl {
		ttl = deadline.Sub(t.env.Clock.Now())
		next = max(ttl, time.Second)
	}
	secret.Data[bootstrapapi.BootstrapTokenExpirationKey] = []byte(t.now(ctx).Add(ttl).UTC().Format(time.RFC3339))
	if _, err := t.secrets.Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
		return 0, fmt.Errorf("extending the bootstrap token: %w", err)
	}
	t.known.Store(holder(m), lease{secret.UID, t.env.Clock.Now().Add(next)})
	return next, nil
}

// Extend keeps the token of a Machine that has not joined valid, and returns when to call it again.
// Until then it makes no API call.
func (j *Joiner) Extend(ctx context.Context, m *v1beta1.Machine) (time.Duration, error) {
	t, now := j.tokens, j.env.Clock.Now()
	if m.Spec.OS.UserDataSecretRef != nil || m.Status.CreateRequestedAt == nil {
		return 0, nil
	}
	var untilLimit time.Duration
	if deadline, limited := t.deadline(m); limited {
		if untilLimit = deadline.Sub(now); untilLimit <= 0 {
			return 0, j.expire(ctx, m)
		}
	}
	if known, ok := t.known.Load(holder(m)); ok && now.Before(known.(lease).due) {
		return framework.MinRequeue(known.(lease).due.Sub(now), untilLimit), nil
	}
	secret, err := t.find(ctx, m)
	if err != nil {
		return 0, err
	}
	if secret == nil {
		return 0, framework.Blockerf(v1beta1.ReasonTokenLost, "the bootstrap token kube-system/%s was deleted, or expired while Remuda was down, so the instance cannot join; delete the Machine", TokenSecretName(m))
	}
	if wait := t.untilHalfSpent(ctx, secret); wait > 0 {
		t.known.Store(holder(m), lease{secret.UID, now.Add(wait)})
		return framework.MinRequeue(wait, untilLimit), nil
	}
	return t.renew(ctx, m, secret)
}

// untilHalfSpent reads from a token when it is next due, so that a restart does not rewrite every one.
func (t *tokens) untilHalfSpent(ctx context.Context, secret *corev1.Secret) time.Duration {
	expiry, err := time.Parse(time.RFC3339, string(secret.Data[bootstrapapi.BootstrapTokenExpirationKey]))
	if err != nil {
		return 0
	}
	ttl, _ := t.lifetimes()
	return expiry.Sub(t.now(ctx)) - ttl/2
}

func (j *Joiner) expire(ctx context.Context, m *v1beta1.Machine) error {
	if err := j.Revoke(ctx, m); err != nil {
		return err
	}
	_, limit := j.tokens.lifetimes()
	return framework.Blockerf(v1beta1.ReasonTokenExpired, "the instance did not join within %s, the FleetConfig's spec.join.tokenLimit, and its bootstrap token is revoked; delete the Machine", limit)
}

// Revoke deletes a Machine's token and the files that it opens, if it has them.
func (j *Joiner) Revoke(ctx context.Context, m *v1beta1.Machine) error {
	t := j.tokens
	if m.Spec.OS.UserDataSecretRef != nil {
		return nil
	}
	if err := j.withdrawFiles(ctx, m); err != nil {
		return err
	}
	var uid types.UID
	if known, ok := t.known.Load(holder(m)); ok {
		uid = known.(lease).uid
	} else if secret, err := t.find(ctx, m); secret == nil {
		return err
	} else {
		uid = secret.UID
	}
	err := t.secrets.Delete(ctx, TokenSecretName(m), metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(uid))})
	t.known.Delete(holder(m))
	if ignoreNotFound(err) != nil {
		return fmt.Errorf("revoking the bootstrap token: %w", err)
	}
	return nil
}

// ErrTokenSpent means that a token is revoked, or has been used for another certificate request.
var ErrTokenSpent = errors.New("the token has been used already")

// SpendToken records, on the token itself and atomically, the one certificate request that it is good for.
func SpendToken(ctx context.Context, env *framework.Env, m *v1beta1.Machine, request types.UID) error {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value string `json:"value"`
	}
	pointer := func(key string) string { return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1") }
	patch, err := json.Marshal([]operation{
		{"test", pointer(v1beta1.TokenHolderAnnotation), holder(m)},
		{"test", pointer(v1beta1.TokenSpentAnnotation), ""},
		{"replace", pointer(v1beta1.TokenSpentAnnotation), string(request)},
	})
	if err != nil {
		return err
	}
	t := newTokens(env, nil)
	_, patchErr := t.secrets.Patch(ctx, TokenSecretName(m), types.JSONPatchType, patch, metav1.PatchOptions{})
	if patchErr == nil {
		return nil
	}
	secret, err := t.find(ctx, m)
	switch {
	case err != nil:
		return err
	case secret == nil:
		return ErrTokenSpent
	case secret.Annotations[v1beta1.TokenSpentAnnotation] == "":
		return patchErr
	case secret.Annotations[v1beta1.TokenSpentAnnotation] == string(request):
		return nil
	default:
		return ErrTokenSpent
	}
}
