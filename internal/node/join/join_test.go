package join

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestOnlyTheSystemOfThatExactNameIsUnregisteredFromRedHat(t *testing.T) {
	var deleted []string
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("grant_type") != "refresh_token" || r.FormValue("client_id") != "rhsm-api" || r.FormValue("refresh_token") != "offline" {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, `{"error": "invalid_grant", "error_description": "`+r.FormValue("refresh_token")+`"}`)
			return
		}
		_, _ = io.WriteString(w, `{"access_token": "access", "token_type": "Bearer"}`)
	})
	mux.HandleFunc("/systems/", func(w http.ResponseWriter, r *http.Request) {
		deleted = append(deleted, r.Method+" "+r.URL.Path+" "+r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusNoContent)
	})
	mux.HandleFunc("GET /systems", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"body": [{"name": "worker-abc2", "uuid": "other"}, {"name": "worker-abc", "uuid": "own"}]}`)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	unregister := func(token string) error {
		secret := &corev1.Secret{Data: map[string][]byte{"offlineToken": []byte(token)}}
		return redHatEndpoints{server.URL + "/token", server.URL + "/systems"}.unregister(t.Context(), &v1beta1.RHELSubscription{}, secret, "worker-abc")
	}

	for token, want := range map[string]string{"": "has no offlineToken", "expired-token": "400 Bad Request"} {
		if err := unregister(token); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "expired-token") {
			t.Errorf("with the token %q: %v", token, err)
		}
	}
	if err := unregister("offline\n"); err != nil || !slices.Equal(deleted, []string{"DELETE /systems/own Bearer access"}) {
		t.Errorf("got %v, and the calls %q", err, deleted)
	}
}

func TestTheCauseOfAFailedBootIsTheEndOfItsOutput(t *testing.T) {
	for output, want := range map[string]string{
		"":                                 "it printed nothing",
		"no space left":                    "no space left",
		"progress\ncurl: 404\n\ngiving up": "curl: 404; giving up",
		"x" + strings.Repeat("é", 400):     "..." + strings.Repeat("é", 400),
	} {
		m := &v1beta1.Machine{Status: v1beta1.MachineStatus{Boot: &v1beta1.BootStatus{Step: "join", Failed: true, Output: output}}}
		if got := WhyNotJoined(m); got != (framework.Blocker{Reason: v1beta1.ReasonBootFailed, Message: "failed at join: " + want}) {
			t.Errorf("%q gives %+v", output, got)
		}
	}
}
