package openstack

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// login is one cloud of a clouds.yaml. It lists every field that is accepted, so none can name a file or a plugin.
type login struct {
	Auth struct {
		URL               string `json:"auth_url"`
		Username          string `json:"username"`
		UserID            string `json:"user_id"`
		Password          string `json:"password"`
		Token             string `json:"token"`
		CredentialID      string `json:"application_credential_id"`
		CredentialName    string `json:"application_credential_name"`
		CredentialSecret  string `json:"application_credential_secret"`
		ProjectID         string `json:"project_id"`
		ProjectName       string `json:"project_name"`
		DomainID          string `json:"domain_id"`
		DomainName        string `json:"domain_name"`
		UserDomainID      string `json:"user_domain_id"`
		UserDomainName    string `json:"user_domain_name"`
		ProjectDomainID   string `json:"project_domain_id"`
		ProjectDomainName string `json:"project_domain_name"`
	} `json:"auth"`
	AuthType        string `json:"auth_type"`
	Region          string `json:"region_name"`
	Interface       string `json:"interface"`
	IdentityVersion string `json:"identity_api_version"`
	Verify          *bool  `json:"verify"`
	CACert          string `json:"cacert"`
}

var (
	projectIDFormat = regexp.MustCompile(`^[0-9a-f]{32}$`)
	unknownField    = regexp.MustCompile(`unknown field "\w+"`)
)

func readLogin(account cloud.Account) (*login, error) {
	if account.Endpoint == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "set the account's endpoint to Keystone's URL")
	}
	l := &login{Interface: account.Credential("interface")}
	auth := &l.Auth
	if file := account.Secret["clouds.yaml"]; len(file) > 0 {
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

// readCloudsYAML quotes nothing from the file but the names of clouds and fields.
func (l *login) readCloudsYAML(file []byte, account cloud.Account) error {
	reject := func(format string, args ...any) error {
		return cloud.Errorf(cloud.Unauthorized, "the Secret's clouds.yaml "+format, args...)
	}
	var all struct {
		Clouds map[string]json.RawMessage `json:"clouds"`
	}
	if yaml.Unmarshal(file, &all) != nil {
		return reject("is not valid YAML")
	}
	name, names := account.Credential("cloud"), slices.Sorted(maps.Keys(all.Clouds))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	if all.Clouds[name] == nil {
		return reject("has the clouds %q; name one under the key cloud", names)
	}
	if err := yaml.UnmarshalStrict(bytes.Clone(all.Clouds[name]), l); err != nil {
		return reject("has an %s", cmp.Or(unknownField.FindString(err.Error()), "unexpected type of value"))
	}
	switch {
	case l.CACert != "":
		return reject("names a file in cacert; put the certificate in the account's caBundle")
	case l.Verify != nil && !*l.Verify:
		return reject("turns off verify; put the cloud's certificate in the account's caBundle")
	case !slices.Contains([]string{"", "password", "v3password", "token", "v3token", "v3applicationcredential"}, l.AuthType):
		return reject("has an auth_type other than password, token or v3applicationcredential")
	case l.Auth.URL != "" && hostOf(l.Auth.URL) != hostOf(account.Endpoint):
		return reject("has an auth_url on another host than the account's endpoint")
	}
	return nil
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Host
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
