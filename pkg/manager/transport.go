package manager

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// fence rejects writes while the lease is not held. A leader that was frozen past its lease wakes with
// its workers in mid-step, well before the election tells it to stop.
type fence struct {
	leading func() bool
	next    http.RoundTripper
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !f.leading() {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, errLeaseLost
	}
	return f.next.RoundTrip(request)
}

var errAPIAbsent = errors.New("the cluster does not serve Remuda's API; is its APIService missing?")

// absentAPI lets a 404 through only if it names an object. Without the APIService the cluster answers 404
// to everything, and a controller would take each Machine for gone.
type absentAPI struct{ next http.RoundTripper }

func (a absentAPI) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := a.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusNotFound {
		return response, err
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Details == nil || status.Details.Name == "" {
		return nil, errAPIAbsent
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
