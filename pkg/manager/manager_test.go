package manager

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// start runs a manager until the test ends.
func start(t *testing.T, cluster *emptyCluster) {
	cluster.watches = map[string]context.CancelFunc{}
	ended := make(chan error)
	go func() {
		ended <- Run(t.Context(), &rest.Config{Host: "http://cluster.invalid", Transport: cluster}, map[string]cloud.Provider{"simulated": nil}, Options{})
	}()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
		time.Sleep(time.Minute) // the informers and the event recorder end on their own
	})
}

func TestItLeadsWithinFiveSecondsOfTheAPIAnswering(t *testing.T) {
	const deadLeader = `{"metadata": {"name": "remuda-controller-manager"}, "spec": {"holderIdentity": "dead", "leaseDurationSeconds": 12}}`
	for name, outage := range outages {
		for situation, lease := range map[string][]byte{"a first install": nil, "a dead leader": []byte(deadLeader)} {
			t.Run(name+" and "+situation, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					cluster := &emptyCluster{outage: outage, lease: lease, leaseType: "application/json"}
					start(t, cluster)
					time.Sleep(2 * time.Minute)
					if _, leading := cluster.state(); leading {
						t.Fatal("it took the lease with empty caches")
					}
					cluster.setOutage(nil)
					time.Sleep(5 * time.Second)
					if _, leading := cluster.state(); !leading {
						t.Error("it does not lead")
					}
				})
			})
		}
	}
}

func TestItWatchesAgainWithinFiveSecondsOfAnOutage(t *testing.T) {
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := &emptyCluster{}
				start(t, cluster)
				time.Sleep(time.Minute)
				before, _ := cluster.state()
				cluster.setOutage(outage)
				time.Sleep(90 * time.Second)
				cluster.setOutage(nil)
				time.Sleep(5 * time.Second)
				if after, _ := cluster.state(); after != before || before == 0 {
					t.Errorf("it had %d watches before the outage, and has %d", before, after)
				}
			})
		})
	}
}
