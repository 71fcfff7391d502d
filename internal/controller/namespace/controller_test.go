package namespace

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestANamespaceSaysWhatItsMachinesWaitFor(t *testing.T) {
	fc.Test(t, "until they have gone", func(t *testing.T, c *fc.Cluster) {
		leaving := func(name, since, finalizer string) fc.Object {
			return fc.Make[v1beta1.Machine](name, `metadata: {deletionTimestamp: "%s-01-01T00:00:00Z", finalizers: [%s]},
				status: {conditions: [{type: Deleting, status: "True", reason: Draining, message: a budget}]}`, since, finalizer)
		}
		expect := func(namespace, want string) {
			t.Helper()
			c.Pass(3 * batchDelay)
			var got []string
			for _, condition := range fc.Get[corev1.Namespace](c, namespace).Status.Conditions {
				got = append(got, condition.Reason+" "+condition.Message)
			}
			if strings.Join(got, "|") != want {
				t.Errorf("%s has %q, want %q", namespace, got, want)
			}
			c.WantIdle()
		}
		first, second := leaving("a/y", "1998", v1beta1.MachineFinalizer), leaving("a/x", "1999", "example.com/own")
		c.Put(first, second, leaving("b/z", "1997", v1beta1.MachineFinalizer), fc.Make[corev1.Namespace]("b", ""), fc.Make[corev1.Namespace]("a",
			`metadata: {deletionTimestamp: "1998-01-01T00:00:00Z"}, status: {conditions: [{type: NamespaceContentRemaining, reason: Some, message: left}]}`))
		c.Run(New(c.Env))
		expect("b", "")
		expect("a", "Some left|Draining Machine y (1 of 2 that are being deleted): a budget")
		c.Remove(first)
		expect("a", "Some left|Finalizers Machine x (1 of 1 that are being deleted): waiting for the finalizers example.com/own")
		c.Remove(second)
		expect("a", "Some left")
	})
}
