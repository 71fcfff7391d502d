package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/remuda-io/remuda/internal/provider/internal/bearer"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// The keys of the account's Secret.
const (
	keyClientID     = "azure_client_id"
	keyClientSecret = "azure_client_secret"
	keyTenant       = "azure_tenant_id"
	keySubscription = "azure_subscription_id"
	keyProfile      = "api_profile"
)

const publicEndpoint = "https://management.azure.com"

// loginHosts maps the Resource Manager of each national cloud to its Entra ID.
var loginHosts = map[string]string{
	publicEndpoint:                         "https://login.microsoftonline.com",
	"https://management.usgovcloudapi.net": "https://login.microsoftonline.us",
	"https://management.chinacloudapi.cn":  "https://login.chinacloudapi.cn",
}

// issuer is where tokens come from, and the part of the grant that says what they are for.
type issuer struct{ url, parameter, audience string }

func (p provider) signIn(ctx context.Context, account cloud.Account) (*resourceManager, error) {
	clientID, tenant := account.Credential(keyClientID), account.Credential(keyTenant)
	identity := account.WorkloadIdentity
	if identity != nil {
		clientID, tenant = cmp.Or(identity.Principal, clientID), cmp.Or(identity.Tenant, tenant)
	}
	if clientID == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account needs a client ID in spec.workloadIdentity.principal")
	}
	endpoint, find := strings.TrimRight(account.Endpoint, "/"), hubIssuer
	if !p.hub {
		endpoint, find = cmp.Or(endpoint, publicEndpoint), entraIssuer
	}
	from, err := find(ctx, account, endpoint, tenant)
	if err != nil {
		return nil, err
	}

	session := bearer.NewSession(func(ctx context.Context) (bearer.Token, error) {
		grant := url.Values{"grant_type": {"client_credentials"}, "client_id": {clientID}, from.parameter: {from.audience}}
		if identity == nil {
			grant.Set("client_secret", account.Credential(keyClientSecret))
			return bearer.Exchange(ctx, account.HTTP, from.url, grant)
		}
		assertion, err := account.IdentityToken(ctx, cmp.Or(identity.Audience, "api://AzureADTokenExchange"))
		if err != nil {
			return bearer.Token{}, err
		}
		grant.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		grant.Set("client_assertion", assertion)
		return bearer.Exchange(ctx, account.HTTP, from.url, grant)
	})
	return &resourceManager{endpoint, session.Client(account.HTTP, endpoint)}, nil
}

var errNoTenant = &cloud.Error{Kind: cloud.Unauthorized, Err: errors.New("the account has no tenant: set " + keyTenant + " in its Secret, or spec.workloadIdentity.tenant")}

func entraIssuer(_ context.Context, account cloud.Account, endpoint, tenant string) (issuer, error) {
	login := cmp.Or(strings.TrimRight(account.ServiceEndpoints["login"], "/"), loginHosts[endpoint])
	if login == "" {
		return issuer{}, cloud.Errorf(cloud.InvalidConfig, "%s is no known Azure cloud, so the account needs the service endpoint login", endpoint)
	}
	if tenant == "" {
		return issuer{}, errNoTenant
	}
	return issuer{login + "/" + url.PathEscape(tenant) + "/oauth2/v2.0/token", "scope", endpoint + "/.default"}, nil
}

// hubIssuer asks the installation whether its tokens come from Entra ID or from AD FS.
func hubIssuer(ctx context.Context, account cloud.Account, endpoint, tenant string) (issuer, error) {
	if endpoint == "" {
		return issuer{}, cloud.Errorf(cloud.InvalidConfig, "the account needs the URL of the installation's Resource Manager in spec.endpoint")
	}
	var metadata struct {
		Authentication struct {
			LoginEndpoint string
			Audiences     []string
		}
	}
	anonymous := resourceManager{endpoint, account.HTTP}
	if err := anonymous.call(ctx, http.MethodGet, anonymous.url("/metadata/endpoints", "2015-01-01"), nil, &metadata); err != nil {
		return issuer{}, fmt.Errorf("discovering the endpoints: %w", err)
	}
	login, audiences := strings.TrimRight(account.ServiceEndpoints["login"], "/"), metadata.Authentication.Audiences
	if discovered := metadata.Authentication.LoginEndpoint; login == "" && strings.HasPrefix(discovered, "https://") {
		login = strings.TrimRight(discovered, "/")
	}
	switch {
	case login == "" || len(audiences) == 0:
		return issuer{}, fmt.Errorf("%s names no HTTPS login endpoint and audience in its metadata", endpoint)
	case strings.HasSuffix(login, "/adfs"):
		return issuer{login + "/oauth2/token", "resource", audiences[0]}, nil
	case tenant == "":
		return issuer{}, errNoTenant
	}
	return issuer{login + "/" + url.PathEscape(tenant) + "/oauth2/token", "resource", audiences[0]}, nil
}
