package e2e

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestOneTenantsBacklogDoesNotDelayAnothersMachineInTheSameAccount(t *testing.T) {
	const backlog = 30
	greedy := harness.New(t)
	modest := greedy.In(t, greedy.NewNamespace())
	account := greedy.NewAccount("simulated", func(account *v1beta1.CloudAccount, _ *corev1.Secret) { account.Spec.Limits.MaxCreatesInFlight = 1 })
	greedy.Must(account.Cloud.Set(greedy.Ctx, simulated.Settings{CreateDelay: 2 * time.Second}))
	history := func() []simulated.Event {
		events, err := account.Cloud.Events(greedy.Ctx)
		greedy.Must(err)
		return events
	}
	greedy.CreateSet("many", backlog, account.Spec)
	greedy.WaitMachines(backlog, "in any state", func(*v1beta1.Machine) bool { return true })
	greedy.Eventually("the first of them to have its instance", func() error {
		if len(history()) < 2 {
			return errors.New("the second has not been started")
		}
		return nil
	})

	one := modest.CreateMachine("one", account.Spec)
	createdBefore := len(history())
	modest.WaitRunning(1)
	// It waits for one or two. At the end of the line it would wait for all.
	if place := slices.IndexFunc(history(), func(event simulated.Event) bool { return event.Key == one.Spec.Key }); place > (createdBefore+backlog)/2 {
		t.Errorf("it joined the line after %d creates, and was created after %d", createdBefore, place)
	}
}

func TestFlowSchemasKeepRemudasRequestsApart(t *testing.T) {
	f := harness.New(t)
	const apiServerUser = "system:serviceaccount:remuda-system:remuda-apiserver"
	for _, request := range []struct{ user, method, path, schema string }{
		{apiServerUser, http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", "remuda-reviews"},
		{apiServerUser, http.MethodGet, "/api/v1/namespaces/remuda-system/configmaps/remuda-installation", "remuda-reviews"},
		{apiServerUser, http.MethodPut, "/api/v1/namespaces/default/resourcequotas/none/status", "remuda-reviews"},
		{controllerManagerUser, http.MethodGet, "/apis/coordination.k8s.io/v1/namespaces/remuda-system/leases/none", "remuda-leader-election"},
		{controllerManagerUser, http.MethodGet, "/api/v1/nodes/none", "remuda"},
	} {
		schema, err := f.Kube.FlowcontrolV1().FlowSchemas().Get(f.Ctx, request.schema, metav1.GetOptions{})
		f.Must(err)
		config := rest.CopyConfig(f.Config)
		config.Impersonate.UserName = request.user
		client, err := rest.HTTPClientFor(config)
		f.Must(err)
		call, err := http.NewRequestWithContext(f.Ctx, request.method, config.Host+request.path, strings.NewReader(""))
		f.Must(err)
		response, err := client.Do(call)
		f.Must(err)
		f.Must(response.Body.Close())
		if matched := response.Header.Get(flowcontrolv1.ResponseHeaderMatchedFlowSchemaUID); matched != string(schema.UID) {
			t.Errorf("%v matched the FlowSchema %s", request, matched)
		}
	}
}
