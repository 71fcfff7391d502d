package cli

import (
	"net/http"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// withDryRun gives a command --dry-run, under which its clients can change nothing.
func (p *plugin) withDryRun(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&p.dryRun, "dry-run", false, "Have the server check each request, and change nothing")
	return command
}

// confirmed prints what has been done, or in a dry run would have been.
func (p *plugin) confirmed(format string, args ...any) { p.say(format+dryRunSuffix(p.dryRun), args...) }

// dryRunTransport makes each write a dry run.
type dryRunTransport struct{ http.RoundTripper }

func (t dryRunTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return t.RoundTripper.RoundTrip(request)
	}
	request = request.Clone(request.Context())
	query := request.URL.Query()
	query.Set("dryRun", metav1.DryRunAll)
	request.URL.RawQuery = query.Encode()
	// A server reads a delete's options from the query only if there is no body.
	if request.Method == http.MethodDelete && request.Body != nil {
		_ = request.Body.Close() // it is in memory
		request.Body, request.GetBody, request.ContentLength = nil, nil, 0
	}
	return t.RoundTripper.RoundTrip(request)
}
