package cloudaccount

import (
	"context"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestWhatShowsThatACloudIsAnother(t *testing.T) {
	listed, alive, dead := expectedInstance{listed: true}, expectedInstance{alive: true}, expectedInstance{}
	moved, rotated := doubt{endpointsChanged: true}, doubt{credentialChanged: true}
	for name, tc := range map[string]struct {
		doubt
		expected []expectedInstance
		want     int
	}{
		"an account without instances":         {moved, nil, 0},
		"a new address of the same cloud":      {moved, []expectedInstance{listed, listed}, 0},
		"a new endpoint without the only one":  {moved, []expectedInstance{dead}, 1},
		"one of several hypervisors":           {moved, []expectedInstance{listed, dead}, 1},
		"one that was destroyed on request":    {moved, []expectedInstance{listed, {deleting: true}}, 0},
		"one that is still to be destroyed":    {moved, []expectedInstance{listed, {deleting: true, alive: true}}, 1},
		"a create in flight":                   {moved, []expectedInstance{{requested: true}}, 1},
		"a credential for another project":     {rotated, []expectedInstance{dead, dead}, 2},
		"a credential that sees less":          {rotated, []expectedInstance{listed, alive}, 1},
		"one lost while the credential lapsed": {rotated, []expectedInstance{listed, dead}, 0},
		"one that had lost its tags":           {rotated, []expectedInstance{listed, {alive: true, untagged: true}}, 0},
		"a credential that could not create":   {rotated, []expectedInstance{{requested: true}}, 0},
		"a name that leads elsewhere":          {doubt{}, []expectedInstance{alive, alive}, 2},
		"a cloud that has lost all":            {doubt{}, []expectedInstance{dead, dead}, 0},
		"the only instance, just destroyed":    {doubt{}, []expectedInstance{alive}, 0},
		"the first instances, not yet listed":  {doubt{}, []expectedInstance{{alive: true, recent: true}, {alive: true, recent: true}}, 0},
		"a pool that has gone to zero":         {doubt{}, []expectedInstance{{alive: true, deleting: true}, {alive: true, deleting: true}}, 0},
		"a deletion after the rejection":       {doubt{standing: true}, []expectedInstance{{alive: true, deleting: true}}, 1},
	} {
		if got := len(tc.elsewhere(tc.expected)); got != tc.want {
			t.Errorf("%s: %d Machines speak against it, want %d", name, got, tc.want)
		}
	}
}

// twoClouds is a provider that reaches an empty cloud by the endpoint or the password "other".
type twoClouds struct{ *fc.Cloud }

func (p twoClouds) Connect(_ context.Context, a cloud.Account) (cloud.Cloud, error) {
	if a.Endpoint == "other" || a.Credential("password") == "other" {
		return &fc.Cloud{}, nil
	}
	return p.Cloud, nil
}

func TestAnAccountThatLeadsToAnotherCloudStops(t *testing.T) {
	secret := func(password string) *corev1.Secret {
		made := fc.Make[corev1.Secret]("remuda-system/lab", "")
		made.Data = map[string][]byte{"password": []byte(password)}
		return made
	}
	for name, change := range map[string]func(r rig, to string){
		"endpoint":   func(r rig, to string) { r.edit(`{"spec":{"endpoint":%q}}`, to) },
		"credential": func(r rig, to string) { r.Put(secret(to)); r.Pass(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := rig{Cluster: fc.New(t), Cloud: &fc.Cloud{}}
				r.Accounts = account.NewManager(account.Options{Providers: map[string]cloud.Provider{"simulated": twoClouds{r.Cloud}}, Clock: r.Env.Clock, Leading: r.Env.Leading})
				id := r.plant("one")
				r.Put(secret("first"), fc.Make[v1beta1.CloudAccount]("lab", "spec: {provider: simulated, secretRef: {name: lab}}"),
					fc.Make[v1beta1.Machine]("team/one", `spec: {account: lab, key: one, providerID: %q}, status: {provisionedAt: "1999-01-01T00:00:00Z"}`, id))
				r.Run(New(r.Env, r.Accounts))
				want := func(reason string) string {
					t.Helper()
					ready := meta.FindStatusCondition(r.account().Status.Conditions, v1beta1.ConditionReady)
					if ready.Reason != reason {
						t.Fatalf("Ready is %+v, want the reason %s", ready, reason)
					}
					return ready.Message
				}

				change(r, "same")
				want(v1beta1.ReasonConnected)
				change(r, "other")
				r.Accounts.Remove("lab") // as a restart does
				r.edit(`{"metadata":{"labels":{"looked-at":"again"}}}`)
				r.Pass(time.Hour)
				want(v1beta1.ReasonOtherCloud)
				connection := r.Accounts.Connection("lab")
				if seen, err := connection.Observe("one", id); err == nil {
					t.Errorf("the instance is observed as %+v", seen)
				}
				if progress, _ := connection.Delete(t.Context(), cloud.Ref{Identity: cloud.Identity{Installation: "ours", Key: "one"}}, false); progress.Done {
					t.Error("the instance counts as destroyed")
				}
				change(r, "same")
				want(v1beta1.ReasonConnected)

				change(r, "other")
				token := regexp.MustCompile(`confirm-move=(\S+)`).FindStringSubmatch(want(v1beta1.ReasonOtherCloud))[1]
				r.edit(`{"metadata":{"annotations":{%q:"yes"}}}`, v1beta1.ConfirmMoveAnnotation)
				want(v1beta1.ReasonOtherCloud)
				r.edit(`{"metadata":{"annotations":{%q:%q}}}`, v1beta1.ConfirmMoveAnnotation, token)
				want(v1beta1.ReasonConnected)
				r.wantInstances(id)
			})
		})
	}
}

func TestAPoolWithoutMachinesKeepsADeletedSecretAndTheAccountSaysSo(t *testing.T) {
	for _, template := range []string{"account: lab", "className: small"} {
		inRig(t, func(r rig) {
			pool := fc.Make[v1beta1.MachineSet]("team/pool", "spec: {replicas: 0, template: {spec: {%s}}}", template)
			r.Put(fc.Make[v1beta1.MachineClass]("small", "spec: {account: lab}"), pool)
			r.Settle()
			secret := fc.Get[corev1.Secret](r.Cluster, "remuda-system/lab")
			secret.DeletionTimestamp = &secret.CreationTimestamp
			r.Put(secret)
			r.Pass(time.Hour)
			if got := fc.Condition(r.account().Status.Conditions, v1beta1.ConditionSecretDeleted); got != "True/InUse" || !hasFinalizer(fc.Get[corev1.Secret](r.Cluster, "remuda-system/lab")) {
				r.T.Fatalf("with %s, SecretDeleted is %q, or the Secret is free to go", template, got)
			}
			r.Remove(pool)
			r.Settle()
			if secret := fc.Get[corev1.Secret](r.Cluster, "remuda-system/lab"); hasFinalizer(secret) {
				r.T.Errorf("the Secret stays, with the finalizers %v", secret.Finalizers)
			}
		})
	}
}
