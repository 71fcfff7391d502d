// Package clouddirector runs Machines on VMware Cloud Director, as VMs of existing vApps.
package clouddirector

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/bearer"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	providerIDPrefix = "vmware-cloud-director://"
	vmURNPrefix      = "urn:vcloud:vm:"
	// apiVersion is that of Cloud Director 10.4.
	apiVersion     = "37.0"
	maxDescription = 256
	pollInterval   = 10 * time.Second
)

type provider struct{}

// New returns the Cloud Director provider.
func New() cloud.Provider { return provider{} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		// Names are unique in a vApp.
		IdempotentCreate: true, ListLag: time.Minute,
		RequestsPerMinute: 300, Burst: 30, MaxCreatesInFlight: 5,
		ListInterval: time.Minute, BusyListInterval: 15 * time.Second,
		// The OVF environment takes 64 KiB, and user data is in it as base64.
		MaxUserData: 45_000, GzipUserData: true,
	}
}

// organization is the Cloud of one organisation.
type organization struct {
	api          *restapi.API
	descriptions descriptions
}

func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	endpoint, err := restapi.RequiredEndpoint(account, "https://vcd.example.com")
	if err != nil {
		return nil, err
	}
	if account.Project == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account's project must name an organisation")
	}
	endpoint = strings.TrimSuffix(endpoint, "/api")
	login := func(ctx context.Context) (bearer.Token, error) {
		grant := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {account.Credential("apiToken")}}
		return bearer.Exchange(ctx, account.HTTP, endpoint+"/oauth/tenant/"+url.PathEscape(account.Project)+"/token", grant)
	}
	if account.Credential("apiToken") == "" {
		if err := account.Require("username", "password"); err != nil {
			return nil, cloud.Errorf(cloud.Unauthorized, "%w, and no apiToken", err)
		}
		login = passwordLogin(account, endpoint)
	}
	return &organization{api: &restapi.API{
		HTTP: bearer.NewSession(login).Client(account.HTTP, endpoint), Base: endpoint, Explain: explain,
		Header: http.Header{"Accept": {"application/*+xml;version=" + apiVersion}},
	}}, nil
}

var acceptJSON = http.Header{"Accept": {"application/json;version=" + apiVersion}}

func passwordLogin(account cloud.Account, endpoint string) bearer.Login {
	credential := account.Credential("username") + "@" + account.Project + ":" + account.Credential("password")
	api := &restapi.API{
		HTTP: account.HTTP, Base: endpoint, Explain: explain,
		Header: http.Header{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte(credential))}},
	}
	return func(ctx context.Context) (bearer.Token, error) {
		_, header, err := api.Do(ctx, http.MethodPost, "/cloudapi/1.0.0/sessions", acceptJSON, nil)
		token := header.Get("X-Vmware-Vcloud-Access-Token")
		if err == nil && token == "" {
			err = errors.New("the reply has no token")
		}
		// A session ends when it has been idle, and a rejection then leads to a new one.
		return bearer.Token{Value: token, Lifetime: 24 * time.Hour}, err
	}
}
