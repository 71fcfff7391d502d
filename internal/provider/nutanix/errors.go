package nutanix

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	v3 "github.com/nutanix-cloud-native/prism-go-client/v3"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

var capacityRules = []restapi.Rule{
	// This is a code: nutanix-cloud-native/prism-go-client, v3/swagger.json.
	{Kind: cloud.NoCapacity, Phrases: []string{"resource_shortage"}},
	// A task gives no code, and this is only as users quote it in their own code and notes.
	{Kind: cloud.NoCapacity, Phrases: []string{"no host has enough"}},
}

func explain(body []byte) string {
	var status v3.VMDefStatus
	if json.Unmarshal(body, &status) != nil {
		return ""
	}
	return textOf(status.MessageList)
}

// textOf leaves out the messages' details, which quote the request.
func textOf(messages []*v3.MessageResource) string {
	var texts []string
	for _, message := range messages {
		texts = append(texts, ptr.Deref(message.Reason, "")+": "+ptr.Deref(message.Message, ""))
	}
	return strings.Join(texts, "; ")
}

// Explain implements lifecycle.FailureReporter.
func (p *prism) Explain(ctx context.Context, id string) error {
	task, err := restapi.Get[v3.TasksResponse](ctx, p.api, "/tasks/"+url.PathEscape(id))
	if err != nil {
		return fmt.Errorf("reading the task that creates the VM: %w", err)
	}
	if task == nil {
		return nil
	}
	switch ptr.Deref(task.Status, "") {
	case "FAILED", "ABORTED":
		return restapi.BuildFailure(ptr.Deref(task.ErrorDetail, ""), capacityRules)
	case "SUCCEEDED":
		return nil
	}
	return fmt.Errorf("the task %s has not created the VM yet", id)
}
