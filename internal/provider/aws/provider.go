// Package aws creates machines on Amazon EC2.
package aws

import (
	"context"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go/middleware"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// pollInterval is long because the account's inventory shows a change of state sooner.
const pollInterval = 20 * time.Second

type provider struct{}

// New returns the provider for Amazon EC2.
func New() cloud.Provider { return provider{} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		IdempotentCreate: true,
		ListLag:          time.Minute,
		// Half of what EC2 allows for describes, which the cluster's other controllers share.
		RequestsPerMinute: 600, Burst: 50, MaxCreatesInFlight: 100,
		// The bucket of RunInstances has 5 tokens, and gains 2 a second. One is left for calls that arrive unevenly.
		// https://docs.aws.amazon.com/ec2/latest/devguide/ec2-api-throttling.html
		CreatesPerMinute: 120, CreateBurst: 4,
		// A spot notice comes two minutes ahead.
		ListInterval: 30 * time.Second, BusyListInterval: 5 * time.Second,
		MaxUserData: 16 << 10, GzipUserData: true,
	}
}

// region is one account's access to one region.
type region struct {
	name    string
	ec2     *ec2.Client
	classic *elb.Client
	elb     *elbv2.Client
	lookups *lookups
}

func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	if account.Region == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account needs spec.region, such as eu-west-1")
	}
	signer, err := credentialsOf(account)
	if err != nil {
		return nil, err
	}
	balancers := configFor(account, account.ServiceEndpoints["elasticloadbalancing"], signer)
	return &region{
		name:    account.Region,
		ec2:     ec2.NewFromConfig(configFor(account, account.Endpoint, signer)),
		classic: elb.NewFromConfig(balancers),
		elb:     elbv2.NewFromConfig(balancers),
		lookups: &lookups{answers: map[string]lookup{}},
	}, nil
}

// configFor is built by hand, because the SDK's loader reads the environment and the home directory.
func configFor(account cloud.Account, endpoint string, signer aws.CredentialsProvider) aws.Config {
	return aws.Config{
		Region:       account.Region,
		BaseEndpoint: optional(endpoint),
		Credentials:  signer,
		HTTPClient:   account.HTTP,
		Retryer:      func() aws.Retryer { return aws.NopRetryer{} },
		APIOptions:   []func(*middleware.Stack) error{typeErrors(signer)},
	}
}

var providerIDPattern = regexp.MustCompile(`^aws://(?:/[^/]*)?/(i-[0-9a-f]+)$`)

// NormalizeProviderID drops the zone, which some Nodes lack.
func (provider) NormalizeProviderID(providerID string) string {
	if id := instanceID(providerID); id != "" {
		return "aws:///" + id
	}
	return providerID
}

// instanceID returns "" if providerID is not EC2's.
func instanceID(providerID string) string {
	if match := providerIDPattern.FindStringSubmatch(providerID); match != nil {
		return match[1]
	}
	return ""
}

// optional leaves a zero value out of a request.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
