package kubevirt

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	clientcmd "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// access is the current context of a kubeconfig.
type access struct {
	cluster clientcmd.Cluster
	user    clientcmd.AuthInfo
}

func connect(account cloud.Account) (*infra, error) {
	from := access{user: clientcmd.AuthInfo{Token: account.Credential("token")}}
	if text := account.Credential("kubeconfig"); text != "" {
		var err error
		if from, err = parseKubeconfig([]byte(text)); err != nil {
			return nil, err
		}
	}
	if from.user.Token == "" && len(from.user.ClientCertificateData) == 0 {
		return nil, cloud.Errorf(cloud.Unauthorized, "the account's Secret has no token, and no kubeconfig with a token or a client certificate")
	}
	account.Endpoint = cmp.Or(account.Endpoint, from.cluster.Server)
	base, err := restapi.RequiredEndpoint(account, "https://infra.example.com:6443")
	if err != nil {
		return nil, err
	}
	// The namespace is the account's, which cannot change: in another, every VM would seem gone.
	if account.Project == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account's project must name a namespace of the infrastructure cluster")
	}
	api := &restapi.API{Base: base, Header: http.Header{}, Explain: explain, Rules: rules}
	if api.HTTP, err = clientFor(account, from); err != nil {
		return nil, err
	}
	if from.user.Token != "" {
		api.Header.Set("Authorization", "Bearer "+from.user.Token)
	}
	return &infra{api, account.Project}, nil
}

// parseKubeconfig accepts only inline credentials. A kubeconfig can also run programs and read files.
func parseKubeconfig(text []byte) (access, error) {
	var config clientcmd.Config
	// In two steps, as kubectl does. One would turn the token 0123 into "83".
	if document, err := yaml.YAMLToJSON(text); err != nil || json.Unmarshal(document, &config) != nil {
		// The parser's message may quote a key.
		return access{}, cloud.Errorf(cloud.Unauthorized, "the Secret's kubeconfig is not valid YAML, or has a number that needs quotes")
	}
	var current clientcmd.Context
	for _, context := range config.Contexts {
		if context.Name == config.CurrentContext || len(config.Contexts) == 1 {
			current = context.Context
		}
	}
	var found access
	for _, cluster := range config.Clusters {
		if cluster.Name == current.Cluster {
			found.cluster = cluster.Cluster
		}
	}
	for _, user := range config.AuthInfos {
		if user.Name == current.AuthInfo {
			found.user = user.AuthInfo
		}
	}
	cluster, user := found.cluster, found.user
	cluster.Server, cluster.TLSServerName, cluster.CertificateAuthorityData, cluster.Extensions = "", "", nil, nil
	user.Token, user.ClientCertificateData, user.ClientKeyData, user.Extensions = "", nil, nil, nil
	if !equality.Semantic.DeepEqual(cluster, clientcmd.Cluster{}) || !equality.Semantic.DeepEqual(user, clientcmd.AuthInfo{}) {
		return access{}, cloud.Errorf(cloud.Unauthorized,
			"the Secret's kubeconfig may contain only server, tls-server-name, certificate-authority-data, token, client-certificate-data and client-key-data")
	}
	if !strings.HasPrefix(found.cluster.Server, "https://") {
		return access{}, cloud.Errorf(cloud.Unauthorized, "the current context of the Secret's kubeconfig has no https server")
	}
	return found, nil
}

func clientFor(account cloud.Account, from access) (*http.Client, error) {
	authority, certificate := from.cluster.CertificateAuthorityData, from.user.ClientCertificateData
	if len(authority) == 0 && len(certificate) == 0 && from.cluster.TLSServerName == "" {
		return account.HTTP, nil
	}
	config := cmp.Or(account.TLS.Clone(), &tls.Config{MinVersion: tls.VersionTLS12})
	config.ServerName = from.cluster.TLSServerName
	if len(authority) > 0 && config.RootCAs == nil {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authority) {
			return nil, cloud.Errorf(cloud.Unauthorized, "the kubeconfig's certificate-authority-data contains no certificate")
		}
	}
	if len(certificate) > 0 {
		pair, err := tls.X509KeyPair(certificate, from.user.ClientKeyData)
		if err != nil {
			return nil, cloud.Errorf(cloud.Unauthorized, "the kubeconfig's client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return account.HTTPWith(config), nil
}
