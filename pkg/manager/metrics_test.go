package manager

import (
	"net/http"
	"net/http/httptest"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func TestMetricsNeedPermission(t *testing.T) {
	cluster := fake.NewClientset()
	cluster.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		object := action.(clienttesting.CreateAction).GetObject()
		switch asked := object.(type) {
		case *authenticationv1.TokenReview:
			asked.Status.Authenticated, asked.Status.User.Username = asked.Spec.Token != "forged", asked.Spec.Token
		case *authorizationv1.SubjectAccessReview:
			asked.Status.Allowed = asked.Spec.User == "prometheus" && *asked.Spec.NonResourceAttributes == authorizationv1.NonResourceAttributes{Verb: "get", Path: "/metrics"}
		}
		return true, object, nil
	})
	get := func(handler http.Handler, authorization string) int {
		answer, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/metrics", nil)
		request.Header.Set("Authorization", authorization)
		handler.ServeHTTP(answer, request)
		return answer.Code
	}
	for authorization, want := range map[string]int{"": 401, "Bearer forged": 401, "Bearer tenant": 403, "Bearer prometheus": 200} {
		if got := get(authorized(cluster, metricsHandler()), authorization); got != want {
			t.Errorf("%q got %d, want %d", authorization, got, want)
		}
	}
	if public, local := get(new(health).routes(false, false), ""), get(new(health).routes(false, true), ""); public != 404 || local != 200 {
		t.Errorf("the health address answers %d, and on loopback %d", public, local)
	}
}
