package gcp

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/iamcredentials/v1"
	"google.golang.org/api/option"

	"github.com/remuda-io/remuda/internal/provider/internal/bearer"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	keyServiceAccount = "service_account.json"
	tokenAudience     = "https://oauth2.googleapis.com/token"
)

func serviceURL(account cloud.Account, name string) string {
	return strings.TrimRight(cmp.Or(account.ServiceEndpoints[name], "https://"+name+".googleapis.com"), "/")
}

func signIn(ctx context.Context, account cloud.Account) (*bearer.Session, error) {
	if account.WorkloadIdentity != nil {
		return federate(ctx, account)
	}
	if err := account.Require(keyServiceAccount); err != nil {
		return nil, err
	}
	// A credential file can name URLs, files and commands. These fields are all that is read of it.
	var file struct {
		Type         string `json:"type"`
		ClientEmail  string `json:"client_email"`
		PrivateKeyID string `json:"private_key_id"`
		PrivateKey   string `json:"private_key"`
	}
	if json.Unmarshal([]byte(account.Credential(keyServiceAccount)), &file) != nil || file.Type != "service_account" {
		return nil, cloud.Errorf(cloud.Unauthorized, "%s in the account's Secret must be a key of the type service_account", keyServiceAccount)
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(file.PrivateKey))
	if err != nil {
		return nil, cloud.Errorf(cloud.Unauthorized, "%s in the account's Secret contains no RSA private key", keyServiceAccount)
	}
	return bearer.NewSession(func(ctx context.Context) (bearer.Token, error) {
		// Google rejects an assertion from the future, so allow for a clock that is ahead.
		issued := time.Now().Add(-time.Minute)
		claim := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
			"iss": file.ClientEmail, "aud": tokenAudience, "scope": compute.ComputeScope, "iat": issued.Unix(), "exp": issued.Add(time.Hour).Unix(),
		})
		claim.Header["kid"] = file.PrivateKeyID
		assertion, err := claim.SignedString(key)
		if err != nil {
			return bearer.Token{}, err
		}
		return bearer.Exchange(ctx, account.HTTP, serviceURL(account, "oauth2")+"/token", url.Values{
			"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "assertion": {assertion},
		})
	}), nil
}

// federate trades Remuda's own token for Google's, and that for a service account's if the account names one.
func federate(ctx context.Context, account cloud.Account) (*bearer.Session, error) {
	identity := account.WorkloadIdentity
	if identity.Audience == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account needs the pool provider's name, //iam.googleapis.com/projects/..., in spec.workloadIdentity.audience")
	}
	federated := bearer.NewSession(func(ctx context.Context) (bearer.Token, error) {
		token, err := account.IdentityToken(ctx, identity.Audience)
		if err != nil {
			return bearer.Token{}, err
		}
		return bearer.Exchange(ctx, account.HTTP, serviceURL(account, "sts")+"/v1/token", url.Values{
			"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"},
			"audience":   {strings.TrimPrefix(identity.Audience, "https:")}, "scope": {compute.CloudPlatformScope},
			"subject_token": {token}, "subject_token_type": {"urn:ietf:params:oauth:token-type:jwt"},
			"requested_token_type": {"urn:ietf:params:oauth:token-type:access_token"},
		})
	})
	if identity.Principal == "" {
		return federated, nil
	}
	endpoint := serviceURL(account, "iamcredentials") + "/"
	iam, err := iamcredentials.NewService(ctx, option.WithHTTPClient(federated.Client(account.HTTP, endpoint)), option.WithEndpoint(endpoint))
	return bearer.NewSession(func(ctx context.Context) (bearer.Token, error) {
		request := &iamcredentials.GenerateAccessTokenRequest{Scope: []string{compute.ComputeScope}, Lifetime: "3600s"}
		reply, err := do(iam.Projects.ServiceAccounts.GenerateAccessToken("projects/-/serviceAccounts/"+identity.Principal, request).Context(ctx))
		if err != nil {
			// Not wrapped, or a 404 here could pass for one about an instance.
			return bearer.Token{}, cloud.Errorf(cloud.KindOf(err), "acting as %s: %v", identity.Principal, err)
		}
		return bearer.Token{Value: reply.AccessToken, Lifetime: time.Hour}, nil
	}), err
}
