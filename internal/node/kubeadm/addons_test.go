package kubeadm

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestOnlyKubeadmsOwnAddonIsUpgraded(t *testing.T) {
	for _, test := range []struct {
		image, wanted string
		meta          metav1.ObjectMeta
		want          string
		skipped       bool
	}{
		{image: "mirror.example:5000/coredns:v1.11.3", wanted: "1.12.1", want: "mirror.example:5000/coredns:v1.12.1"},
		{image: "coredns:v1.12.1", wanted: "1.12.1"},
		{image: "coredns:v1.13.0", wanted: "1.12.1"},
		{image: "coredns:v1.9.3", wanted: "1.12.1", skipped: true},
		{image: "coredns:v1.11.3", skipped: true},
		{image: "coredns:v1.11.3-vendor.1", wanted: "1.12.1", skipped: true},
		{image: "coredns:v1.11.3@sha256:0f", wanted: "1.12.1", skipped: true},
		{image: "coredns:v1.11.3", wanted: "1.12.1", meta: metav1.ObjectMeta{Labels: map[string]string{"k8s-app": "kube-dns", "app.kubernetes.io/managed-by": "Helm"}}, skipped: true},
		{image: "coredns:v1.11.3", wanted: "1.12.1", meta: metav1.ObjectMeta{Annotations: map[string]string{v1beta1.ArgoCDTrackingAnnotation: "dns"}}, skipped: true},
	} {
		if got := (addon{ObjectMeta: test.meta, wanted: test.wanted, oldest: oldestCoreDNS}).plan(test.image); got.Image != test.want || (got.Skipped != "") != test.skipped {
			t.Errorf("%+v gives %+v", test, got)
		}
	}
}
