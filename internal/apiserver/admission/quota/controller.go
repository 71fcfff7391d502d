package quota

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

const (
	// settleTime is how long a quota must have been unchanged before its usage is recounted, so that a pool
	// which grows or shrinks does not have its Machines listed for each one.
	settleTime = 2 * time.Second
	// recountInterval catches sizes that become known later, and deletions by a replica that then died.
	recountInterval = time.Minute
)

// Controller keeps the usage of Machines in each ResourceQuota. Its writes are conditional, so every
// replica of the server runs one.
type Controller struct {
	host   kubernetes.Interface
	quotas corelisters.ResourceQuotaLister
	store  Store
	queue  workqueue.TypedRateLimitingInterface[cache.ObjectName]
	// seen belongs to the one worker.
	seen map[cache.ObjectName]observation
}

// observation is when a version of a quota was first seen.
type observation struct {
	version string
	at      time.Time
}

// NewController returns a Controller. Call it before the factory starts.
func NewController(host kubernetes.Interface, factory informers.SharedInformerFactory, store Store) (*Controller, error) {
	quotas := factory.Core().V1().ResourceQuotas()
	c := &Controller{
		host: host, quotas: quotas.Lister(), store: store, seen: map[cache.ObjectName]observation{},
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]()),
	}
	enqueue := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			c.queue.Add(name)
		}
	}
	_, err := quotas.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) }, DeleteFunc: enqueue,
	})
	return c, err
}

// Release has a namespace's quotas recounted, because one of its Machines is gone.
func (c *Controller) Release(namespace string) {
	quotas, _ := c.quotas.ResourceQuotas(namespace).List(labels.Everything()) // listing a cache cannot fail
	for _, quota := range quotas {
		c.queue.Add(cache.MetaObjectToName(quota))
	}
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	context.AfterFunc(ctx, c.queue.ShutDown)
	for {
		name, stopped := c.queue.Get()
		if stopped {
			return
		}
		requeueAfter, err := c.sync(ctx, name, time.Now())
		if err == nil {
			c.queue.Forget(name)
			if requeueAfter > 0 {
				c.queue.AddAfter(name, requeueAfter)
			}
		} else {
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !apierrors.IsTooManyRequests(err) && ctx.Err() == nil {
				klog.ErrorS(err, "Could not update a quota's usage", "quota", name)
			}
			c.queue.AddRateLimited(name)
		}
		c.queue.Done(name)
	}
}

// sync returns when to look at the quota again, or zero if it is gone or limits no Machines.
func (c *Controller) sync(ctx context.Context, name cache.ObjectName, now time.Time) (time.Duration, error) {
	quota, err := c.quotas.ResourceQuotas(name.Namespace).Get(name.Name)
	if err != nil || !limitsMachines(quota) {
		delete(c.seen, name)
		return 0, nil
	}
	if c.seen[name].version != quota.ResourceVersion {
		c.seen[name] = observation{quota.ResourceVersion, now}
	}
	due := quotav1.Intersection(quotav1.ResourceNames(quota.Spec.Hard), machineResources)
	requeueAfter := recountInterval
	wait := settleTime - now.Sub(c.seen[name].at)
	if wait <= 0 {
		// A charge in this version of the quota was reserved before it was made. If no reservation is left, the list
		// below has its Machine. A later charge makes the write conflict.
		if reserved, err := c.store.Reserved(ctx, name.Namespace); err != nil {
			return 0, err
		} else if reserved {
			wait = settleTime
		}
	}
	if wait > 0 {
		// Admission rejects every Machine until each limit has a usage, so those do not wait.
		due, requeueAfter = quotav1.Difference(due, quotav1.ResourceNames(quota.Status.Used)), wait
	}
	if len(due) == 0 {
		return requeueAfter, nil
	}
	total, err := c.count(ctx, quota)
	if err != nil {
		return 0, err
	}
	updated := quota.DeepCopy()
	if updated.Status.Used == nil {
		updated.Status.Used = corev1.ResourceList{}
	}
	for _, resource := range due {
		updated.Status.Used[resource] = total[resource]
	}
	if !quotav1.Equals(updated.Status.Used, quota.Status.Used) {
		_, err = c.host.CoreV1().ResourceQuotas(name.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	}
	return requeueAfter, err
}

func (c *Controller) count(ctx context.Context, quota *corev1.ResourceQuota) (corev1.ResourceList, error) {
	total := corev1.ResourceList{}
	if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
		return total, nil // scopes select pods and volumes, never a Machine
	}
	machines, err := c.store.Machines(ctx, quota.Namespace)
	for i := range machines {
		total = quotav1.Add(total, usage(&machines[i]))
	}
	return total, err
}
