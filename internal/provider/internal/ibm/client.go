// Package ibm contains what IBM Cloud VPC and Power Virtual Server share: the login, the style of their
// APIs, and the VPC's load balancers.
package ibm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/remuda-io/remuda/internal/provider/internal/bearer"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// KeyAPIKey is the key of the account's Secret.
const KeyAPIKey = "ibmcloud_api_key"

// vpcVersion is the date whose behaviour the VPC API keeps to.
const vpcVersion = "2025-07-08"

// ServiceURL returns the account's URL for a service, or else the standard one.
func ServiceURL(account cloud.Account, name, standard string) string {
	return strings.TrimRight(cmp.Or(account.ServiceEndpoints[name], standard), "/")
}

// SignIn returns a session that trades the account's API key for tokens at the service "iam".
func SignIn(account cloud.Account) (*bearer.Session, error) {
	if err := account.Require(KeyAPIKey); err != nil {
		return nil, err
	}
	return bearer.NewSession(func(ctx context.Context) (bearer.Token, error) {
		return bearer.Exchange(ctx, account.HTTP, ServiceURL(account, "iam", "https://iam.cloud.ibm.com")+"/identity/token", url.Values{
			"grant_type": {"urn:ibm:params:oauth:grant-type:apikey"}, "apikey": {account.Credential(KeyAPIKey)},
		})
	}), nil
}

// Client calls one service. Its rejections are those of restapi, and their messages begin with IBM's code.
type Client struct {
	api restapi.API
	// always is in the query of every request.
	always url.Values
}

// NewClient returns a client for the service at an endpoint.
func NewClient(account cloud.Account, session *bearer.Session, endpoint string) *Client {
	return &Client{api: restapi.API{HTTP: session.Client(account.HTTP, endpoint), Base: endpoint, Explain: explain}}
}

var regionName = regexp.MustCompile(`^[a-z]+(-[a-z0-9]+)+$`)

// NewVPC returns a client for the VPC API at an endpoint or, if that is "", in a region.
func NewVPC(account cloud.Account, session *bearer.Session, endpoint, region string) (*Client, error) {
	if endpoint == "" && !regionName.MatchString(region) {
		return nil, cloud.Errorf(cloud.InvalidConfig, "%q is not a region of IBM Cloud VPC, such as us-south", region)
	}
	endpoint = cmp.Or(endpoint, "https://"+region+".iaas.cloud.ibm.com")
	client := NewClient(account, session, strings.TrimSuffix(strings.TrimRight(endpoint, "/"), "/v1")+"/v1")
	client.always = url.Values{"version": {vpcVersion}, "generation": {"2"}}
	return client, nil
}

// Path joins the segments of a path, and keeps each one segment whatever it contains.
func Path(segments ...string) (path string) {
	for _, segment := range segments {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

// Call sends body, unless it is nil, and decodes the reply into result, unless that is nil.
func (c *Client) Call(ctx context.Context, method, path string, query url.Values, body, result any) error {
	all := url.Values{}
	maps.Copy(all, c.always)
	maps.Copy(all, query)
	return c.api.JSON(ctx, method, strings.TrimSuffix(path+"?"+all.Encode(), "?"), body, result)
}

func explain(body []byte) string {
	var reply struct {
		Errors []struct{ Code, Message string }
	}
	if json.Unmarshal(body, &reply) != nil || len(reply.Errors) == 0 {
		return ""
	}
	return reply.Errors[0].Code + ": " + reply.Errors[0].Message
}

// List reads all pages of a collection of the VPC API, such as "subnets".
func List[T any](ctx context.Context, vpc *Client, collection string, filter url.Values) ([]T, error) {
	query := url.Values{"limit": {"100"}}
	maps.Copy(query, filter)
	var all []T
	for {
		var page map[string]json.RawMessage
		if err := vpc.Call(ctx, http.MethodGet, Path(collection), query, nil, &page); err != nil {
			return nil, err
		}
		var items []T
		if json.Unmarshal(page[collection], &items) != nil {
			return nil, fmt.Errorf("the reply contains no list of %s", collection)
		}
		all = append(all, items...)
		start, err := nextStart(page["next"])
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", collection, err)
		}
		if start == "" {
			return all, nil
		}
		query.Set("start", start)
	}
}

// nextStart takes only the cursor from the link to the next page, which names the public endpoint
// also to a caller of the private one.
func nextStart(link json.RawMessage) (string, error) {
	var next *struct{ Href string }
	if len(link) == 0 {
		return "", nil
	}
	if err := json.Unmarshal(link, &next); err != nil || next == nil {
		return "", err
	}
	if parsed, err := url.Parse(next.Href); err == nil && parsed.Query().Get("start") != "" {
		return parsed.Query().Get("start"), nil
	}
	return "", fmt.Errorf("the link to the next page, %q, has no cursor", next.Href)
}

// Reference names a resource.
type Reference struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	CRN  string `json:"crn,omitempty"`
}

// Is reports whether the resource has this name or ID.
func (r Reference) Is(nameOrID string) bool { return r.ID == nameOrID || r.Name == nameOrID }

// AccountOf returns the ID of the account that owns the resource with this CRN.
func AccountOf(crn string) string {
	if parts := strings.Split(crn, ":"); len(parts) > 6 {
		return strings.TrimPrefix(parts[6], "a/")
	}
	return ""
}
