package join

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"
	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

type redHatEndpoints struct{ token, systems string }

var redHat = redHatEndpoints{
	token:   "https://sso.redhat.com/auth/realms/redhat-external/protocol/openid-connect/token",
	systems: "https://api.access.redhat.com/management/v1/systems",
}

// unsubscribeAttempts is bounded, because a registration is not worth a deletion that never ends.
const unsubscribeAttempts = 8

// unsubscribe removes the registration of a Machine whose profile has a subscription.
func (j *Joiner) unsubscribe(ctx context.Context, m *v1beta1.Machine) error {
	if m.Status.CreateRequestedAt == nil || m.Spec.OS.ProfileName() == "" {
		return nil
	}
	profile, err := j.profile(ctx, m)
	if _, gone := errors.AsType[*framework.Blocker](err); gone {
		j.env.Recorder.Eventf(m, corev1.EventTypeNormal, v1beta1.ReasonProfileMissing,
			"The profile %s is gone; if it had a subscription, unregister the system %s by hand", m.Spec.OS.ProfileName(), m.Spec.InstanceName)
		return nil
	}
	if err == nil && profile.Spec.Subscription == nil {
		return nil
	}
	var secret *corev1.Secret
	if err == nil {
		secret, err = j.secret(ctx, v1beta1.SystemNamespace, profile.Spec.Subscription.SecretRef.Name)
	}
	if err == nil {
		err = redHat.unregister(ctx, profile.Spec.Subscription, secret, m.Spec.InstanceName)
	}
	stored, _ := j.unsubscribeFailures.LoadAndDelete(m.Spec.Key)
	if err == nil {
		return nil
	}
	failures, _ := stored.(int)
	if _, hopeless := errors.AsType[*framework.Blocker](err); hopeless || failures+1 >= unsubscribeAttempts {
		j.env.Recorder.Eventf(m, corev1.EventTypeWarning, v1beta1.ReasonStillSubscribed, "Unregister the system %s by hand: %v", m.Spec.InstanceName, err)
		return nil
	}
	j.unsubscribeFailures.Store(m.Spec.Key, failures+1)
	return fmt.Errorf("unregistering the RHEL subscription: %w", err)
}

func (e redHatEndpoints) unregister(ctx context.Context, subscription *v1beta1.RHELSubscription, secret *corev1.Secret, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	credential := func(key string) string { return strings.TrimRight(string(secret.Data[key]), "\r\n") }
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if subscription.CABundle != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(subscription.CABundle))
	}
	api := subscriptionAPI{client: &http.Client{Transport: transport}}
	switch {
	case subscription.SatelliteURL != "" && credential("username") != "":
		api.authorize = func(r *http.Request) { r.SetBasicAuth(credential("username"), credential("password")) }
		return api.removeSatelliteHost(ctx, strings.TrimRight(subscription.SatelliteURL, "/")+"/api/v2/hosts", name)
	case subscription.SatelliteURL == "" && credential("offlineToken") != "":
		login := oauth2.Config{ClientID: "rhsm-api", Endpoint: oauth2.Endpoint{TokenURL: e.token, AuthStyle: oauth2.AuthStyleInParams}}
		token, err := login.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, api.client), &oauth2.Token{RefreshToken: credential("offlineToken")}).Token()
		if rejection, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			return fmt.Errorf("signing in with the offlineToken: %s", rejection.Response.Status)
		} else if err != nil {
			return err
		}
		api.authorize = token.SetAuthHeader
		return api.removeSystem(ctx, e.systems, name)
	default:
		return framework.Blockerf(v1beta1.ReasonSecretMissing, "the Secret %s has no offlineToken, or for a Satellite no username", secret.Name)
	}
}

type subscriptionAPI struct {
	client    *http.Client
	authorize func(*http.Request)
}

// removeSystem looks among partial matches for the exact name, which ends in the Machine's key.
func (a subscriptionAPI) removeSystem(ctx context.Context, systems, name string) error {
	var found struct{ Body []struct{ Name, UUID string } }
	err := a.call(ctx, http.MethodGet, systems+"?"+url.Values{"filter": {name}}.Encode(), &found)
	for _, system := range found.Body {
		if system.Name == name {
			err = errors.Join(err, a.call(ctx, http.MethodDelete, systems+"/"+url.PathEscape(system.UUID), nil))
		}
	}
	return err
}

// removeSatelliteHost allows for the domain that a Satellite appends to a name.
func (a subscriptionAPI) removeSatelliteHost(ctx context.Context, hosts, name string) error {
	var found struct {
		Results []struct {
			ID   int
			Name string
		}
	}
	err := a.call(ctx, http.MethodGet, hosts+"?"+url.Values{"search": {"name ~ " + strconv.Quote(name)}}.Encode(), &found)
	for _, host := range found.Results {
		if host.Name == name || strings.HasPrefix(host.Name, name+".") {
			err = errors.Join(err, a.call(ctx, http.MethodDelete, hosts+"/"+strconv.Itoa(host.ID), nil))
		}
	}
	return err
}

func (a subscriptionAPI) call(ctx context.Context, method, address string, result any) error {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	a.authorize(request)
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	switch {
	case method == http.MethodDelete && (response.StatusCode < 300 || response.StatusCode == http.StatusNotFound):
		return nil
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s %s: %s", method, request.URL.Path, response.Status)
	default:
		return json.NewDecoder(response.Body).Decode(result)
	}
}
