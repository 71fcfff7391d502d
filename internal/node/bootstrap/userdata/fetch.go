package userdata

import (
	"context"
	"regexp"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/remuda-io/remuda/pkg/apis/machine/bootfiles"
)

// FirstStage is what a machine knows from its user data, before it has fetched anything.
type FirstStage struct {
	// Config reaches the cluster with the machine's token.
	Config *rest.Config
	// MachinePath is the Machine's, below the server.
	MachinePath string
	// Fetches is true if the user data leaves files out.
	Fetches bool
}

var tokenVariables = regexp.MustCompile(`^TOKEN='(.*)'\nMACHINE_URL='(.*)(/apis/machine\.remuda\.io/.*)'\nFETCH='(.*)'\n`)

// ReadFirstStage returns the zero value for user data that Remuda has not rendered.
func ReadFirstStage(files map[string][]byte) FirstStage {
	match := tokenVariables.FindStringSubmatch(string(files[TokenPath]))
	if match == nil {
		return FirstStage{}
	}
	config := &rest.Config{Host: match[2], BearerToken: match[1], TLSClientConfig: rest.TLSClientConfig{CAData: files["/etc/kubernetes/pki/ca.crt"]}}
	return FirstStage{Config: config, MachinePath: match[3], Fetches: match[4] != ""}
}

// Fetch returns the rest of the machine's files, as its boot script would get them.
func (s FirstStage) Fetch(ctx context.Context, client kubernetes.Interface) (map[string][]byte, error) {
	result := client.Discovery().RESTClient().Post().AbsPath(s.MachinePath, bootfiles.Subresource).MaxRetries(0).
		SetHeader("Accept", "*/*").SetHeader(bootfiles.KeyHeader, bootfiles.Key(s.Config.BearerToken)).Do(ctx)
	script, err := result.Raw()
	if err != nil {
		return nil, result.Error()
	}
	return Files(script)
}
