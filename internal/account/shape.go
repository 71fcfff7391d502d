package account

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	shapeLifetime      = 6 * time.Hour
	shapeErrorLifetime = 30 * time.Second
	shapeTimeout       = 20 * time.Second
	maxShapes          = 4096
)

// shapeCache asks one question at a time, so that a hundred new Machines of one pool ask once.
type shapeCache struct {
	asking  sync.Mutex
	answers *cache.LRUExpireCache
}

type shapeAnswer struct {
	shape cloud.Shape
	err   error
}

// Shape returns the size of the instance that a config describes.
func (c *Connection) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	config = v1beta1.WithDefaults(config)
	encoded, err := json.Marshal(config)
	if err != nil {
		return cloud.Shape{}, err
	}
	key := sha256.Sum256(encoded)
	c.shapes.asking.Lock()
	defer c.shapes.asking.Unlock()
	if c.shapes.answers == nil {
		c.shapes.answers = cache.NewLRUExpireCacheWithClock(maxShapes, c.clock)
	}
	if cached, ok := c.shapes.answers.Get(key); ok {
		answer := cached.(shapeAnswer)
		return answer.shape, answer.err
	}

	ctx, cancel := context.WithTimeout(ctx, shapeTimeout)
	defer cancel()
	var answer shapeAnswer
	answer.err = c.call(ctx, "shape", func(ctx context.Context, connected cloud.Cloud) (err error) {
		answer.shape, err = connected.Shape(ctx, config)
		return err
	})
	if answer.err == nil {
		c.shapes.answers.Add(key, answer, shapeLifetime)
	} else if !NotAttempted(answer.err) {
		c.shapes.answers.Add(key, answer, shapeErrorLifetime)
	}
	return answer.shape, answer.err
}

// Capacity returns a shape in the form by which quota is charged, or nil if its size is unknown.
func Capacity(shape cloud.Shape) corev1.ResourceList {
	if shape.CPUs == 0 || shape.MemoryBytes == 0 {
		return nil
	}
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(shape.CPUs, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(shape.MemoryBytes, resource.BinarySI),
	}
	if shape.GPUs > 0 {
		capacity[v1beta1.ResourceGPU] = *resource.NewQuantity(shape.GPUs, resource.DecimalSI)
	}
	return capacity
}
