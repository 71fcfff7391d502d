package cloudtest

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// toy is a cloud and its provider in one. Each change to it is an HTTP call, so that the suite can break it.
type toy struct {
	flaw    string
	client  *http.Client
	pending func()
	servers map[string]cloud.Instance
	disks   map[string]bool
	serial  int
}

func (c *toy) RoundTrip(*http.Request) (*http.Response, error) {
	c.pending()
	return httptest.NewRecorder().Result(), nil
}

func (c *toy) call(effect func()) error {
	c.pending = effect
	reply, err := c.client.Get("http://toy.invalid/")
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return cloud.FromHTTP(reply.StatusCode, reply.Header, fmt.Errorf("status %d", reply.StatusCode))
	}
	return nil
}

func (c *toy) Traits() cloud.Traits { return cloud.Traits{IdempotentCreate: true} }

func (c *toy) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	c.client = account.HTTP
	return c, nil
}

func (c *toy) Ensure(_ context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	if err := c.call(func() { c.disks[ref.Key] = true }); err != nil {
		if c.flaw == "quotes user data" {
			err = fmt.Errorf("sending %s: %w", boot.UserData, err)
		}
		if c.flaw == "gives up" {
			err = cloud.Errorf(cloud.InvalidConfig, "%v", err)
		}
		return cloud.Progress{}, err
	}
	id := ref.Key
	if c.serial++; c.flaw == "duplicates" {
		id = fmt.Sprint(c.serial)
	}
	created := cloud.Instance{Identity: ref.Identity, ID: id, ProviderID: id, Name: ref.Name, State: v1beta1.InstanceRunning}
	return cloud.Progress{Done: true, Instance: &created}, c.call(func() { c.servers[id] = created })
}

func (c *toy) Delete(_ context.Context, ref cloud.Ref) (cloud.Progress, error) {
	before, owned := len(c.servers), ref.Installation == installation
	err := c.call(func() {
		maps.DeleteFunc(c.servers, func(_ string, s cloud.Instance) bool {
			return ref.Owns(s.Tags()) || (c.flaw == "deletes by name" && s.Name == ref.Name)
		})
	})
	if err != nil || !owned || (c.flaw == "leaks" && len(c.servers) == before) {
		return cloud.Progress{Done: true}, err
	}
	return cloud.Progress{Done: true}, c.call(func() { delete(c.disks, ref.Key) })
}

func (c *toy) List(_ context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	if filter.Installation != installation {
		return nil, nil
	}
	return slices.Collect(maps.Values(c.servers)), c.call(func() {})
}

func (c *toy) Shape(context.Context, *v1beta1.ProviderSpec) (cloud.Shape, error) {
	return cloud.Shape{CPUs: 1}, nil
}

// recorder takes the place of a test, to keep what a case reports.
type recorder struct {
	testing.TB
	failures []string
}

func (v *recorder) Errorf(format string, args ...any) {
	v.failures = append(v.failures, fmt.Sprintf(format, args...))
}

func (v *recorder) Fatalf(format string, args ...any) {
	v.Errorf(format, args...)
	runtime.Goexit()
}

func runCase(t *testing.T, name, flaw string) string {
	c := &toy{flaw: flaw, servers: map[string]cloud.Instance{}, disks: map[string]bool{}}
	result, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		i := slices.IndexFunc(cases, func(c testCase) bool { return c.name == name })
		cases[i].run(newDriver(result, Suite{Provider: c}, Backend{
			Transport: c, Config: &v1beta1.ProviderSpec{}, Advance: func(time.Duration) {},
			Instances:     func() []string { return slices.Collect(maps.Keys(c.servers)) },
			SideResources: func() []string { return slices.Collect(maps.Keys(c.disks)) },
		}))
	}()
	<-done
	return strings.Join(result.failures, "\n")
}

func TestTheSuiteTellsAFlawedProviderFromASoundOne(t *testing.T) {
	for _, test := range []struct{ flaw, name, want string }{
		{"duplicates", "LostReplies", "the cloud has the instances"},
		{"duplicates", "Crashes", "the cloud has the instances"},
		{"duplicates", "Lifecycle", "a second Ensure gave"},
		{"leaks", "LostReplies", "resources: the cloud has"},
		{"leaks", "RefusedCalls", "resources: the cloud has"},
		{"leaks", "DeleteUnresolved", "resources: the cloud has"},
		{"deletes by name", "OtherOwners", "the cloud has the instances []"},
		{"quotes user data", "RefusedCalls", "an error shows a secret"},
		{"gives up", "ThrottledCalls", "Ensure: InvalidConfig"},
	} {
		t.Run(test.flaw+"/"+test.name, func(t *testing.T) {
			if got := runCase(t, test.name, ""); got != "" {
				t.Errorf("the sound provider failed: %s", got)
			}
			if got := runCase(t, test.name, test.flaw); !strings.Contains(got, test.want) {
				t.Errorf("the flawed provider got %q, want a failure with %q", got, test.want)
			}
		})
	}
}

func TestACaseFailsWithoutItsHook(t *testing.T) {
	if got := runCase(t, "NoCapacity", ""); !strings.Contains(got, "Suite.Lacks") {
		t.Errorf("got %q, want a failure that names Suite.Lacks", got)
	}
}
