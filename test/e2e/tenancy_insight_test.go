package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestATenantSeesItsClassesItsEventsAndWhatItsNamespaceWaitsFor(t *testing.T) {
	f := harness.New(t)
	granted, closed, ungranted := f.Namespace+"-granted", f.Namespace+"-closed", f.Namespace+"-ungranted"
	team := newTenant(f, "remuda-tenant", tenantMayUse("machineclasses", granted, closed))
	for name, admitted := range map[string]string{granted: team.Namespace, closed: "other", ungranted: team.Namespace} {
		tenantClass(f, name, v1beta1.MachineClassSpec{
			Account: f.SimulatedSpec().Account, Provider: f.SimulatedSpec().Provider, AllowedNamespaces: tenantSelector(admitted),
			Zones: []v1beta1.Zone{{Name: "a"}, {Name: "b"}}, Fallbacks: []v1beta1.Fallback{{Name: "spare"}},
		})
	}
	pluginSays(team.Fixture, `^NAME +CPU +MEMORY +GPU +ZONES +FALLBACKS +SIZES\n`+granted+` +4 +\S+Gi +\S+ +a,b +spare +-\n$`, "classes", "--as", team.Namespace)
	pluginSays(team.Fixture, `(?s)`+closed+`:\n[^\n]*does not admit.*`+ungranted+`:\n[^\n]*the verb "use"`, "classes", "--all", "--as", team.Namespace)

	team.do(tenantManifest("Machine", "name: own", "className: "+granted+", lifecycleHooks: {preDrain: [{name: Backup, owner: team}]}"), "create", "--validate=false", "-f", "-")
	team.WaitRunning(1)
	f.Eventually("the tenant to see the Machine's events", func() error {
		text, err := team.TryKubectl("", "describe", "rma/own", "--as", team.Namespace)
		if err == nil && !regexp.MustCompile(`Events:(.*\n)+.*has joined`).MatchString(text) {
			return fmt.Errorf("it sees:\n%s", text)
		}
		return err
	})

	f.Must(f.Kube.CoreV1().Namespaces().Delete(f.Ctx, team.Namespace, metav1.DeleteOptions{}))
	f.Eventually("the namespace to name the hook", func() error {
		namespace, err := f.Kube.CoreV1().Namespaces().Get(f.Ctx, team.Namespace, metav1.GetOptions{})
		if f.Must(err); !slices.ContainsFunc(namespace.Status.Conditions, func(c corev1.NamespaceCondition) bool {
			return c.Type == v1beta1.ConditionMachinesRemaining && c.Reason == v1beta1.ReasonPreDrainHook && strings.Contains(c.Message, "Backup")
		}) {
			return fmt.Errorf("its conditions are %v", namespace.Status.Conditions)
		}
		return nil
	})
	// The tenant's RoleBindings have gone with the namespace's other objects.
	team.Kubectl("patch", "rma/own", "--type=merge", "-p", `{"spec":{"lifecycleHooks":null}}`)
	team.WaitGone("own")
}
