package backup

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/cli/forecast"
)

// fleetCopy is the whole fleet in memory.
type fleetCopy struct {
	*forecast.Fleet
	// terminating contains the namespaces that are being deleted.
	terminating map[string]bool
}

// copyFleet fails unless it may read all that decides what is created and deleted.
func (c *Client) copyFleet(ctx context.Context) (*fleetCopy, error) {
	snapshot, err := forecast.Read(ctx, c.kube, c.remuda.MachineV1beta1(), metav1.NamespaceAll)
	if err != nil {
		return nil, err
	}
	f := &fleetCopy{terminating: map[string]bool{}}
	if f.Fleet, err = snapshot.Copy(); err != nil {
		return nil, err
	}
	checks := f.Informers.Machine().V1beta1().MachineHealthChecks().Informer().GetStore().ListKeys()
	for resource, forbidden := range snapshot.Unread {
		if resource != "resourcequotas" && (resource != "nodes" || len(checks) > 0) {
			return nil, forbidden
		}
	}
	namespaces, err := c.kube.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, namespace := range namespaces.Items {
		f.terminating[namespace.Name] = namespace.DeletionTimestamp != nil
	}
	return f, nil
}
