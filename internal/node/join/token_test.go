package join

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func startJoiner(c *fc.Cluster) *Joiner {
	c.Kube.PrependReactor("create", "secrets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		create := action.(clienttesting.CreateActionImpl)
		return len(create.CreateOptions.DryRun) > 0, create.Object, nil
	})
	joiner := New(c.Env, nil)
	c.Start()
	return joiner
}

func requested(name string) *v1beta1.Machine {
	return fc.Make[v1beta1.Machine]("a/"+name, `spec: {key: k}, status: {createRequestedAt: "2000-01-01T00:00:00Z"}`)
}

// timeLeft is zero for a Machine that has no token.
func timeLeft(c *fc.Cluster, m *v1beta1.Machine) time.Duration {
	c.T.Helper()
	secret, err := c.Kube.CoreV1().Secrets("kube-system").Get(c.T.Context(), TokenSecretName(m), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return 0
	}
	expiry, err := time.Parse(time.RFC3339, string(secret.Data["expiration"]))
	c.Must(err)
	return time.Until(expiry)
}

func reasonOf(err error) string {
	if blocker, ok := errors.AsType[*framework.Blocker](err); ok {
		return blocker.Reason
	}
	return fmt.Sprint(err)
}

func TestATokenIsExtendedUntilTwoHoursAfterItsInstanceIsComplete(t *testing.T) {
	fc.Test(t, "however long the create has waited", func(t *testing.T, c *fc.Cluster) {
		j, m, began := startJoiner(c), requested("m"), time.Now()
		_, _, err := j.tokens.mint(t.Context(), m)
		for err == nil && time.Since(began) < 24*time.Hour {
			if left := timeLeft(c, m); left < 0 || left > 30*time.Minute {
				t.Fatalf("after %v, the token has %v left", time.Since(began), left)
			}
			if time.Since(began) == 5*time.Hour {
				m.Status.ProvisionedAt = new(metav1.Now())
			}
			var next time.Duration
			if next, err = j.Extend(t.Context(), m); err == nil {
				c.Pass(max(next, time.Second))
			}
		}
		if reasonOf(err) != "TokenExpired" || time.Since(began) != 7*time.Hour {
			t.Errorf("after %v, got %v", time.Since(began), err)
		}
		if !slices.Contains(c.Writes(), "delete secrets "+TokenSecretName(m)) {
			t.Error("the token was not revoked")
		}
	})
}

func TestATokenIsOneMachinesAndGoodForOneRequest(t *testing.T) {
	fc.Test(t, "through a restart", func(t *testing.T, c *fc.Cluster) {
		j, m, twin := startJoiner(c), requested("m"), requested("twin")
		first, _, err := j.tokens.mint(t.Context(), m)
		c.Must(err)
		j.tokens = newTokens(c.Env, j.cluster)
		if again, fresh, err := j.tokens.mint(t.Context(), m); err != nil || fresh || again != first {
			t.Errorf("minting again gave another token, or %v", err)
		}

		if _, _, err := j.tokens.mint(t.Context(), twin); reasonOf(err) != "TokenTaken" {
			t.Errorf("a Machine with the same token ID got %v", err)
		}
		if c.Must(j.Revoke(t.Context(), twin)); timeLeft(c, m) == 0 || !errors.Is(SpendToken(t.Context(), c.Env, twin, "theirs"), ErrTokenSpent) {
			t.Error("it has revoked or spent the other's token")
		}

		c.Must(errors.Join(SpendToken(t.Context(), c.Env, m, "request"), SpendToken(t.Context(), c.Env, m, "request")))
		if err := SpendToken(t.Context(), c.Env, m, "another"); !errors.Is(err, ErrTokenSpent) {
			t.Errorf("a second request got %v", err)
		}
		c.Must(j.Revoke(t.Context(), m))
		if _, err := j.Extend(t.Context(), m); reasonOf(err) != "TokenLost" {
			t.Errorf("extending a deleted token gave %v", err)
		}
	})
}
