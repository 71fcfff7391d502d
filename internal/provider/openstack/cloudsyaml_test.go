package openstack

import (
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func loginOf(file string) (*login, error) {
	return readLogin(cloud.Account{Endpoint: "https://keystone.example.com", Secret: fakecloud.Secret("clouds.yaml", file)})
}

func TestAnUnquotedPasswordIsTakenAsWritten(t *testing.T) {
	for _, password := range []string{"01234567", "0x1F", "1e3", "1.10", "yes", "1_000", "2027-01-01"} {
		l, err := loginOf("\ufeffclouds:\r\n  lab:\r\n    auth:\r\n      username: 007\r\n      password: " + password + "\r\n")
		if err != nil || l.Auth.Password != password || l.Auth.Username != "007" {
			t.Errorf("%s: got %+v, %v", password, l, err)
		}
	}
}

func TestOlderNamesAndMergedEntriesAreRead(t *testing.T) {
	l, err := loginOf(`
shared: &shared {endpoint_type: internalURL, volume_api_version: 3}
clouds: {lab: {<<: *shared, auth: {token: a, tenant_name: demo}}}`)
	if err != nil || l.Interface != "internal" || l.Auth.ProjectName != "demo" {
		t.Errorf("got %+v, %v", l, err)
	}
}

func TestAMistypedFieldIsNamedWithoutItsValue(t *testing.T) {
	_, err := loginOf(`clouds: {lab: {auth: {username: a, password:canary}}}`)
	if err == nil || !strings.HasSuffix(err.Error(), `unknown field "password"`) {
		t.Errorf("got %v", err)
	}
}
