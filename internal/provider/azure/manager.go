package azure

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// resourceManager is the transport of the SDK's clients. It also makes the calls that address
// resources of any type by ID, which they cannot.
type resourceManager struct {
	endpoint string
	client   *http.Client
}

// Do turns an error reply into a typed error, before the SDK can create one that quotes the whole reply.
func (m *resourceManager) Do(request *http.Request) (*http.Response, error) {
	request = request.WithContext(cloud.WithOperation(request.Context(), operationOf(request)))
	response, err := m.client.Do(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	return nil, errorOf(response, operationOf(request))
}

var resourceType = regexp.MustCompile(`(?i)/providers/[^/]+/[^/]+`)

// operationOf names what Azure throttles together: one method on one type of resource.
// https://learn.microsoft.com/azure/azure-resource-manager/management/request-limits-and-throttling
func operationOf(request *http.Request) string {
	return request.Method + " " + strings.ToLower(resourceType.FindString(request.URL.Path))
}

func (m *resourceManager) url(path, version string) string {
	return m.endpoint + (&url.URL{Path: path, RawQuery: "api-version=" + version}).RequestURI()
}

// call sends body and decodes the reply into result. Either may be nil.
func (m *resourceManager) call(ctx context.Context, method, url string, body, result any) error {
	var content io.Reader
	if body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return err
		}
		content = bytes.NewReader(encoded)
	}
	request, err := http.NewRequestWithContext(ctx, method, url, content)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := m.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if result == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(result)
}
