package openstack

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// readCloudsYAML takes each value as it is written, so that the password 01234567 is no octal number. It quotes
// nothing from the file but the names of clouds and fields.
func (l *login) readCloudsYAML(file string, account cloud.Account) error {
	reject := func(format string, args ...any) error {
		return cloud.Errorf(cloud.Unauthorized, "the Secret's clouds.yaml "+format, args...)
	}
	var all struct{ Clouds map[string]yaml.Node }
	if yaml.Unmarshal([]byte(file), &all) != nil {
		return reject("is not valid YAML")
	}
	name, names := account.Credential("cloud"), slices.Sorted(maps.Keys(all.Clouds))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	entry, found := all.Clouds[name]
	if !found {
		return reject("has the clouds %q; name one under the key cloud", names)
	}
	if entry.Decode(l) != nil {
		return reject("has an unexpected type of value")
	}
	for _, field := range slices.Concat(slices.Sorted(maps.Keys(l.Auth.Other)), slices.Sorted(maps.Keys(l.Other))) {
		// Remuda chooses the versions of the APIs itself.
		if !strings.HasSuffix(field, "_api_version") {
			return reject("has an unknown field %q", fieldName.FindString(field))
		}
	}
	l.Interface = cmp.Or(l.Interface, l.EndpointType)
	l.Auth.ProjectID, l.Auth.ProjectName = cmp.Or(l.Auth.ProjectID, l.Auth.TenantID), cmp.Or(l.Auth.ProjectName, l.Auth.TenantName)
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

// fieldName leaves out the value of a field that lacks the space after its colon.
var fieldName = regexp.MustCompile(`^\w*`)

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Host
}
