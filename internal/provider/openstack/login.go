package openstack

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"go.yaml.in/yaml/v3"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// login is one cloud of a clouds.yaml. It lists every field that is accepted, so none can name a file or a plugin.
type login struct {
	Auth struct {
		URL               string `yaml:"auth_url"`
		Username          string `yaml:"username"`
		UserID            string `yaml:"user_id"`
		Password          string `yaml:"password"`
		Token             string `yaml:"token"`
		CredentialID      string `yaml:"application_credential_id"`
		CredentialName    string `yaml:"application_credential_name"`
		CredentialSecret  string `yaml:"application_credential_secret"`
		ProjectID         string `yaml:"project_id"`
		ProjectName       string `yaml:"project_name"`
		DomainID          string `yaml:"domain_id"`
		DomainName        string `yaml:"domain_name"`
		UserDomainID      string `yaml:"user_domain_id"`
		UserDomainName    string `yaml:"user_domain_name"`
		ProjectDomainID   string `yaml:"project_domain_id"`
		ProjectDomainName string `yaml:"project_domain_name"`
		// These are older names of ProjectID and ProjectName.
		TenantID   string `yaml:"tenant_id"`
		TenantName string `yaml:"tenant_name"`

		Other map[string]yaml.Node `yaml:",inline"`
	} `yaml:"auth"`
	AuthType     string `yaml:"auth_type"`
	Region       string `yaml:"region_name"`
	Interface    string `yaml:"interface"`
	EndpointType string `yaml:"endpoint_type"`
	Verify       *bool  `yaml:"verify"`
	CACert       string `yaml:"cacert"`

	Other map[string]yaml.Node `yaml:",inline"`
}

var projectIDFormat = regexp.MustCompile(`^[0-9a-f]{32}$`)

func readLogin(account cloud.Account) (*login, error) {
	if account.Endpoint == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "set the account's endpoint to Keystone's URL")
	}
	l := &login{Interface: account.Credential("interface")}
	auth := &l.Auth
	if file := account.Credential("clouds.yaml"); file != "" {
		if err := l.readCloudsYAML(file, account); err != nil {
			return nil, err
		}
	} else {
		auth.Username, auth.Password, auth.Token = account.Credential("username"), account.Credential("password"), account.Credential("token")
		auth.CredentialID, auth.CredentialSecret = account.Credential("applicationCredentialID"), account.Credential("applicationCredentialSecret")
		auth.DomainName, auth.ProjectDomainName = account.Credential("domainName"), account.Credential("projectDomainName")
	}
	user := auth.Username+auth.UserID != ""
	byCredential := auth.CredentialSecret != "" && (auth.CredentialID != "" || (auth.CredentialName != "" && user))
	if byPassword := auth.Password != "" && user; !byCredential && !byPassword && auth.Token == "" {
		return nil, cloud.Errorf(cloud.Unauthorized, "the account's Secret needs applicationCredentialID and applicationCredentialSecret, or username and password, or token, or a clouds.yaml with one of these")
	}
	if projectIDFormat.MatchString(account.Project) {
		auth.ProjectID = account.Project
	} else if account.Project != "" {
		auth.ProjectID, auth.ProjectName = "", account.Project
	}
	l.Region, l.Interface = cmp.Or(account.Region, l.Region), strings.TrimSuffix(cmp.Or(l.Interface, "public"), "URL")
	return l, nil
}

// options picks one way to log in, since the SDK rejects fields that the way does not use.
func (l *login) options() *gophercloud.AuthOptions {
	auth := l.Auth
	options := &gophercloud.AuthOptions{AllowReauth: true, UserID: auth.UserID}
	userDomainID, userDomainName := domain(cmp.Or(auth.UserDomainID, auth.DomainID), cmp.Or(auth.UserDomainName, auth.DomainName))
	if auth.UserID == "" {
		options.Username, options.DomainID, options.DomainName = auth.Username, userDomainID, userDomainName
	}
	switch {
	case auth.CredentialSecret != "" && auth.CredentialID != "":
		return &gophercloud.AuthOptions{AllowReauth: true, ApplicationCredentialID: auth.CredentialID, ApplicationCredentialSecret: auth.CredentialSecret}
	case auth.CredentialSecret != "":
		options.ApplicationCredentialName, options.ApplicationCredentialSecret = auth.CredentialName, auth.CredentialSecret
		return options
	case auth.Password == "":
		// A token is used as it is, until it expires.
		return &gophercloud.AuthOptions{TokenID: auth.Token}
	}
	options.Password, options.Scope = auth.Password, &gophercloud.AuthScope{ProjectID: auth.ProjectID}
	if scope := options.Scope; auth.ProjectID == "" && auth.ProjectName != "" {
		scope.ProjectName, scope.DomainID, scope.DomainName = auth.ProjectName, userDomainID, userDomainName
		if auth.ProjectDomainID+auth.ProjectDomainName != "" {
			scope.DomainID, scope.DomainName = domain(auth.ProjectDomainID, auth.ProjectDomainName)
		}
	}
	return options
}

// domain returns exactly one of a domain's ID and name.
func domain(id, name string) (string, string) {
	if id == "" && name != "" {
		return "", name
	}
	return cmp.Or(id, "default"), ""
}
