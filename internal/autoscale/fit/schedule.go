package fit

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
)

// scored is how many of the nodes that fit are compared. In a large cluster, kube-scheduler too stops looking early.
const scored = 100

// Scheduler is one guess at where kube-scheduler puts pods. It follows the default profile's scores, which spread
// pods, and draws by lot what cannot be known, such as their order.
type Scheduler struct {
	cluster *Cluster
	random  *rand.Rand
	// spreading weighs keeping a workload's pods apart. It counts fully only in a cluster without zones.
	spreading float64
	fitting   []*Node
}

// NewScheduler returns the guess that a seed stands for.
func (c *Cluster) NewScheduler(seed uint64) *Scheduler {
	return &Scheduler{cluster: c, random: rand.New(rand.NewPCG(seed, 0)), spreading: []float64{2, 2, 1, 0.2}[seed%4]}
}

// InWaves puts pods in an order in which a drain might evict them.
func (s *Scheduler) InWaves(pods []*Pod) {
	s.random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	slices.SortStableFunc(pods, func(a, b *Pod) int { return wave(&b.Requests) - wave(&a.Requests) })
}

// WaveOf says how early the autoscaler's drains evict a pod. The highest go first, and are about twice as large as the next.
func WaveOf(pod *corev1.Pod) int {
	requests := ResourcesOf(resource.PodRequests(pod, resource.PodResourcesOptions{}))
	return wave(&requests)
}

func wave(requests *Resources) int { return bits.Len64(uint64(max(0, requests.Weight()) / 500)) }

// Place binds a pod to the node with the best score, and returns that node, or nil.
func (s *Scheduler) Place(p *Pod) *Node {
	c := s.cluster
	c.ClassOf(p)
	s.fitting = s.fitting[:0]
	most := 0
	for i, start := 0, s.random.IntN(max(1, len(c.nodes))); i < len(c.nodes) && len(s.fitting) < scored; i++ {
		node := c.nodes[(start+i)%len(c.nodes)]
		if node.Free.Lacks(&p.Requests) == "" && node.Open() && c.Check(p, node).Rule == "" {
			s.fitting, most = append(s.fitting, node), max(most, p.identity.nodes[node])
		}
	}
	// A pod's own preferences can outweigh all else.
	noise := 4.0
	if p.Spec.Affinity != nil || len(p.Spec.TopologySpreadConstraints) > 0 {
		noise = 100
	}
	var best *Node
	bestScore, perPod := math.Inf(-1), math.Log(float64(len(s.fitting)+2))
	for _, node := range s.fitting {
		cpu := float64(node.Free.MilliCPU-p.Requests.MilliCPU) / float64(max(1, node.allocatable.MilliCPU))
		memory := float64(node.Free.Memory-p.Requests.Memory) / float64(max(1, node.allocatable.Memory))
		leastAllocated, balanced := 50*(cpu+memory), 100-50*math.Abs(cpu-memory)
		crowded := 100 * perPod * float64(p.identity.nodes[node]) / (perPod*float64(most) + 2)
		score := leastAllocated + balanced - s.spreading*crowded + noise*s.random.Float64()
		if node.Avoided {
			score -= 300
		}
		if score > bestScore {
			best, bestScore = node, score
		}
	}
	if best != nil {
		c.Bind(p, best)
	}
	return best
}
