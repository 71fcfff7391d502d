// Package ibmcloud creates machines on IBM Cloud VPC.
package ibmcloud

import (
	"context"
	"regexp"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/ibm"
	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/cloud"
)

type provider struct{}

// New returns the provider for IBM Cloud VPC.
func New() cloud.Provider { return provider{} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		// Names are unique in a region.
		IdempotentCreate:  true,
		ListLag:           30 * time.Second,
		RequestsPerMinute: 300, Burst: 50, MaxCreatesInFlight: 20,
		ListInterval: time.Minute, BusyListInterval: 10 * time.Second,
		// User data is a JSON string, so it cannot be compressed.
		MaxUserData: 64_000,
	}
}

// region is one account's access to one region.
type region struct {
	ibm.Balanced[instance]
	name, cluster        string
	vpc, tagging, groups *ibm.Client
}

func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	if account.Region == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account needs spec.region, such as us-south")
	}
	session, err := ibm.SignIn(account)
	if err != nil {
		return nil, err
	}
	vpc, err := ibm.NewVPC(account, session, account.Endpoint, account.Region)
	if err != nil {
		return nil, err
	}
	r := &region{
		name: account.Region, cluster: account.Project, vpc: vpc,
		tagging: ibm.NewTagging(account, session),
		groups:  ibm.NewClient(account, session, ibm.ServiceURL(account, "resourcemanager", "https://resource-controller.cloud.ibm.com")),
	}
	r.Driver, r.Pools = lifecycle.New(r, instanceID, 10*time.Second), poolsOf
	r.Balancers = func() (*ibm.Client, error) { return vpc, nil }
	return r, nil
}

var providerIDPattern = regexp.MustCompile(`^ibm://([0-9a-z]+)///[^/]*/([-_0-9a-z]+)$`)

// NormalizeProviderID drops the cluster's ID, which is only a setting of the cloud-controller-manager.
func (provider) NormalizeProviderID(providerID string) string {
	return providerIDPattern.ReplaceAllString(providerID, "ibm://$1////$2")
}

func instanceID(providerID string) string {
	if match := providerIDPattern.FindStringSubmatch(providerID); match != nil {
		return match[2]
	}
	return ""
}
