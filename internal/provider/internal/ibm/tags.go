package ibm

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/remuda-io/remuda/internal/provider/internal/bearer"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// NewTagging returns a client for Global Tagging, the account's service "tagging".
func NewTagging(account cloud.Account, session *bearer.Session) *Client {
	return NewClient(account, session, ServiceURL(account, "tagging", "https://tags.global-search-tagging.cloud.ibm.com"))
}

// AttachTags adds user tags to a resource.
func AttachTags(ctx context.Context, tagging *Client, crn string, tags []string) error {
	return changeTags(ctx, tagging, "attach", crn, tags)
}

// DetachTags takes user tags off a resource.
func DetachTags(ctx context.Context, tagging *Client, crn string, tags []string) error {
	return changeTags(ctx, tagging, "detach", crn, tags)
}

func changeTags(ctx context.Context, tagging *Client, verb, crn string, tags []string) error {
	type resource struct {
		ID      string `json:"resource_id"`
		IsError bool   `json:"is_error,omitempty"`
		Message string `json:"message,omitempty"`
	}
	request := struct {
		Resources []resource `json:"resources"`
		Tags      []string   `json:"tag_names"`
	}{[]resource{{ID: crn}}, tags}
	var reply struct{ Results []resource }
	if err := tagging.Call(ctx, http.MethodPost, "/v3/tags/"+verb, url.Values{"tag_type": {"user"}}, request, &reply); err != nil {
		return err
	}
	// An error comes with the status 200.
	for _, result := range reply.Results {
		if result.IsError {
			return fmt.Errorf("the tagging service rejected the call: %s", cmp.Or(result.Message, "it gives no reason"))
		}
	}
	return nil
}
