package hostclaim

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/provider/internal/hostclaim/fake"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func newClaims(hosts int) Claims {
	f := &fake.Hosts{}
	for i := range hosts {
		f.Add(fmt.Sprint("host-", i), v1beta1.HostSpec{})
	}
	return Claims{Provider: "test", Hosts: f}
}

func refOf(key int) cloud.Ref {
	return cloud.Ref{Identity: cloud.Identity{Installation: "here", Key: fmt.Sprint("key", key)}}
}

func TestMachinesThatAllSawAHostFreeDoNotShareIt(t *testing.T) {
	const hosts, machines = 3, 12
	claims := newClaims(hosts)
	var looked, done sync.WaitGroup
	looked.Add(machines)
	won := make(chan string, machines)
	for key := range machines {
		done.Go(func() {
			arrive := sync.OnceFunc(looked.Done)
			host, err := claims.Acquire(t.Context(), refOf(key), nil, func(*v1beta1.Host) error {
				arrive()
				looked.Wait()
				return nil
			})
			if err == nil {
				won <- host.Name
			} else if !errors.Is(err, cloud.ErrHostChanged) {
				t.Error(err)
			}
		})
	}
	done.Wait()
	close(won)
	winners := map[string]int{}
	for host := range won {
		winners[host]++
	}
	if want := "map[host-0:1 host-1:1 host-2:1]"; fmt.Sprint(winners) != want {
		t.Errorf("the winners of each Host are %v, want %s", winners, want)
	}
}

func TestOnlyAMatchingHostThatAnswersIsClaimed(t *testing.T) {
	claims := newClaims(4)
	selector := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "name", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"host-0"}}}}
	claims.Hosts.(*fake.Hosts).Edit(func(host *v1beta1.Host) { host.Spec.Unclaimable = host.Name == "host-1" })
	dead := errors.New("dead")
	verify := func(host *v1beta1.Host) error {
		if host.Name == "host-2" {
			return dead
		}
		return nil
	}
	if host, err := claims.Acquire(t.Context(), refOf(1), selector, verify); err != nil || host.Name != "host-3" {
		t.Fatalf("claimed %v, %v; want host-3", host, err)
	}
	if _, err := claims.Acquire(t.Context(), refOf(2), selector, verify); !errors.Is(err, dead) {
		t.Fatalf("with only a dead Host left, got %v", err)
	}
}

func TestAUsedHostGoesOnlyToItsNamespace(t *testing.T) {
	claims := newClaims(1)
	claims.Hosts.(*fake.Hosts).Edit(func(host *v1beta1.Host) { host.Status.UsedBy = "team-a" })
	for key, test := range []struct {
		namespace string
		gets      bool
	}{{"team-b", false}, {"team-a", true}} {
		ref := refOf(key)
		ref.Namespace = test.namespace
		host, err := claims.Acquire(t.Context(), ref, nil, func(*v1beta1.Host) error { return nil })
		if (host != nil) != test.gets || (!test.gets && cloud.KindOf(err) != cloud.NoCapacity) {
			t.Errorf("%s gets %v: %v", test.namespace, host, err)
		}
	}
}
