package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	providerIDPrefix = "pasture://"
	poll             = time.Second
)

var states = map[string]v1beta1.InstanceState{
	"starting": v1beta1.InstanceStarting, "running": v1beta1.InstanceRunning, "stopped": v1beta1.InstanceStopped, "deleting": v1beta1.InstanceTerminating,
}

// config is a Machine's spec.provider.external.config.
type config struct {
	Image string `json:"image"`
	CPUs  int64  `json:"cpus"`
}

// parse is strict, since the API server cannot check the fields of an external config.
func parse(spec *v1beta1.ProviderSpec) (config, error) {
	parsed := config{CPUs: 2}
	decoder := json.NewDecoder(bytes.NewReader(spec.External.Config.Raw))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&parsed); err != nil {
		return parsed, cloud.Errorf(cloud.InvalidConfig, "the config takes an image and cpus: %v", err)
	}
	return parsed, nil
}

type provider struct{}

// Traits promise an idempotent create, because Pasture takes a client token.
func (provider) Traits() cloud.Traits {
	return cloud.Traits{IdempotentCreate: true, RequestsPerMinute: 600, ListInterval: 30 * time.Second, BusyListInterval: poll}
}

func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	if err := account.Require("token"); err != nil {
		return nil, err
	}
	return &connection{account}, nil
}

type connection struct{ account cloud.Account }

func (c *connection) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	var s server
	if ref.Observed != nil {
		if err := c.call(ctx, http.MethodGet, pathOf(ref.Observed.ProviderID), nil, &s); errors.Is(err, errNotFound) {
			return cloud.Progress{}, cloud.Errorf(cloud.Gone, "%s was destroyed", ref.Observed.ProviderID)
		} else if err != nil {
			return cloud.Progress{}, err
		}
	} else {
		spec, err := parse(ref.Config)
		if err != nil {
			return cloud.Progress{}, err
		}
		// The tags go in the call that creates the server. With the same token, a second call returns the first one's.
		request := server{Name: ref.Name, Image: spec.Image, CPUs: spec.CPUs, Tags: ref.Tags(), UserData: boot.UserData}
		if err := c.call(ctx, http.MethodPost, "/servers?clientToken="+ref.UUID("server"), request, &s); err != nil {
			return cloud.Progress{}, err
		}
	}
	return cloud.Progress{Done: s.Status == "running", Instance: new(convert(s)), RetryAfter: poll}, nil
}

func (c *connection) Delete(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	// Without a providerID there may still be a server, from a create whose answer was lost.
	instances, err := c.search(ctx, cloud.TagKey, ref.Key)
	if err != nil {
		return cloud.Progress{}, err
	}
	done := true
	for _, instance := range instances {
		// A copy that a backup tool created has our tags too, and is not ours to delete.
		if !ref.Owns(instance.Tags()) || (ref.ProviderID != "" && ref.ProviderID != instance.ProviderID) {
			continue
		}
		done = false
		if err := c.call(ctx, http.MethodDelete, pathOf(instance.ProviderID), nil, &server{}); err != nil && !errors.Is(err, errNotFound) {
			return cloud.Progress{}, err
		}
	}
	return cloud.Progress{Done: done, RetryAfter: poll}, nil
}

func (c *connection) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	return c.search(ctx, cloud.TagInstallation, filter.Installation)
}

// search returns every page, or an error. A part would look as if the rest had vanished.
func (c *connection) search(ctx context.Context, tag, value string) (instances []cloud.Instance, _ error) {
	query := url.Values{"tag": {tag}, "value": {value}}
	for {
		var page struct {
			Servers []server
			Next    string
		}
		if err := c.call(ctx, http.MethodGet, "/servers?"+query.Encode(), nil, &page); err != nil {
			return nil, err
		}
		for _, s := range page.Servers {
			instances = append(instances, convert(s))
		}
		if page.Next == "" {
			return instances, nil
		}
		query.Set("after", page.Next)
	}
}

func (c *connection) Shape(_ context.Context, spec *v1beta1.ProviderSpec) (cloud.Shape, error) {
	parsed, err := parse(spec)
	return cloud.Shape{CPUs: parsed.CPUs, MemoryBytes: parsed.CPUs * 2 << 30, Architecture: "amd64"}, err
}

// Reboot implements cloud.Rebooter, which is optional.
func (c *connection) Reboot(ctx context.Context, ref cloud.Ref) error {
	return c.call(ctx, http.MethodPost, pathOf(ref.ProviderID)+"/reset", nil, &server{})
}

// Adopt implements cloud.Adopter, which is optional.
func (c *connection) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	var s server
	err := c.call(ctx, http.MethodGet, pathOf(ref.ProviderID), nil, &s)
	if key := s.Tags[cloud.TagKey]; errors.Is(err, errNotFound) || (key != "" && key != ref.Key) {
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "%s does not exist, or is another Machine's", ref.ProviderID)
	}
	if err == nil {
		err = c.call(ctx, http.MethodPost, pathOf(ref.ProviderID)+"/tags", ref.Tags(), &s)
	}
	return cloud.Progress{Done: err == nil, Instance: new(convert(s))}, err
}

func pathOf(providerID string) string {
	return "/servers/" + url.PathEscape(strings.TrimPrefix(providerID, providerIDPrefix))
}

func convert(s server) cloud.Instance {
	return cloud.Instance{
		Identity: cloud.IdentityOf(s.Tags), ID: s.ID, ProviderID: providerIDPrefix + s.ID, Name: s.Name,
		State:     cmp.Or(states[s.Status], v1beta1.InstanceUnknown),
		Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: s.Address}},
	}
}
