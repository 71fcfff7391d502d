package account

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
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

// ErrBusy means that the cloud is being asked about another shape.
var ErrBusy = errors.New("the account is busy")

// shapeCache asks one question at a time, so that a hundred new Machines of one pool ask once.
type shapeCache struct {
	mu      sync.Mutex
	answers *cache.LRUExpireCache
	asking  bool
	waiting []func()
}

// answerOrTurn returns the cached answer, or ErrBusy as one. Otherwise the caller must ask, and then call endTurn.
func (s *shapeCache) answerOrTurn(key any, free func()) (_ shapeAnswer, answered bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cached, ok := s.answers.Get(key); ok {
		return cached.(shapeAnswer), true
	}
	if s.asking {
		s.waiting = append(s.waiting, free)
		return shapeAnswer{err: ErrBusy}, true
	}
	s.asking = true
	return shapeAnswer{}, false
}

func (s *shapeCache) endTurn() {
	s.mu.Lock()
	waiting := s.waiting
	s.asking, s.waiting = false, nil
	s.mu.Unlock()
	for _, free := range waiting {
		free()
	}
}

type shapeAnswer struct {
	shape cloud.Shape
	err   error
}

// Shape returns the size of the instance that a config describes. It waits for its turn to ask.
func (c *Connection) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	for {
		free := make(chan struct{})
		if shape, err := c.tryShape(ctx, config, func() { close(free) }); !errors.Is(err, ErrBusy) {
			return shape, err
		}
		<-free
	}
}

func (c *Connection) tryShape(ctx context.Context, config *v1beta1.ProviderSpec, free func()) (cloud.Shape, error) {
	config = v1beta1.WithDefaults(config)
	encoded, err := json.Marshal(config)
	if err != nil {
		return cloud.Shape{}, err
	}
	key := sha256.Sum256(encoded)
	answer, answered := c.shapes.answerOrTurn(key, free)
	if answered {
		return answer.shape, answer.err
	}
	defer c.shapes.endTurn()

	ctx, cancel := context.WithTimeout(ctx, shapeTimeout)
	defer cancel()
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
