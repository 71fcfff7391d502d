package alibaba

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	openapi "github.com/alibabacloud-go/darabonba-openapi/v2/client"
	"github.com/alibabacloud-go/darabonba-openapi/v2/utils"
	ecs "github.com/alibabacloud-go/ecs-20140526/v7/client"
	"github.com/alibabacloud-go/tea/dara"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// The keys of the account's Secret.
const (
	keyID     = "access_key_id"
	keySecret = "access_key_secret"
	keyToken  = "security_token"
)

// service is one of Alibaba's APIs. Its methods take it by value, because the SDK writes to its
// client in every call.
type service struct {
	client  openapi.Client
	version string
}

func newService(account cloud.Account, endpoint, standardHost, version string) (service, error) {
	parsed, err := url.Parse(cmp.Or(endpoint, "https://"+standardHost+".aliyuncs.com"))
	if err != nil || parsed.Host == "" {
		return service{}, cloud.Errorf(cloud.InvalidConfig, "the account's endpoint %q is not a URL", endpoint)
	}
	s := service{version: version}
	err = s.client.Init(&utils.Config{
		Protocol: &parsed.Scheme, Endpoint: &parsed.Host, RegionId: &account.Region, HttpClient: sender{account.HTTP},
		AccessKeyId: new(account.Credential(keyID)), AccessKeySecret: new(account.Credential(keySecret)), SecurityToken: optional(account.Credential(keyToken)),
	})
	return s, err
}

func (r *region) ecs() *ecs.Client { return &ecs.Client{Client: r.compute.client} }

// defaults are the SDK's options for a call. They do not retry.
func defaults() *dara.RuntimeOptions { return &dara.RuntimeOptions{} }

// call serves the few actions of other services than ECS, each of which has an SDK as large.
func (s service) call(ctx context.Context, action string, query url.Values, result any) error {
	request := &utils.OpenApiRequest{Query: map[string]*string{}}
	for name := range query {
		if value := query.Get(name); value != "" {
			request.Query[name] = &value
		}
	}
	reply, err := s.client.CallApiWithCtx(ctx, &utils.Params{
		Action: &action, Version: &s.version, Pathname: new("/"), Method: new(http.MethodPost),
		AuthType: new("AK"), Style: new("RPC"), ReqBodyType: new("formData"), BodyType: new("json"),
	}, request, defaults())
	if err != nil || result == nil {
		return err
	}
	return dara.Convert(reply["body"], result)
}

// sender gives the SDK the account's client, and types errors before the SDK can quote a body in them.
type sender struct{ client *http.Client }

func (s sender) Call(request *http.Request, _ *http.Transport) (*http.Response, error) {
	// The SDK adds the password of a proxy in the environment, which would go to the cloud.
	request.Header.Del("Proxy-Authorization")
	response, err := s.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// The URL contains all parameters, and so the user data.
		return nil, fmt.Errorf("calling %s: %w", request.URL.Host, failed.Err)
	}
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	return nil, errorOf(response)
}
