package framework

import "k8s.io/client-go/tools/cache"

// FairQueue is first in, first out within a namespace, and round-robin between namespaces. The zero
// value is empty. It is not safe for concurrent use.
type FairQueue struct {
	turns   []string
	waiting map[string][]cache.ObjectName
	length  int
}

// Push adds a name at the end of its namespace's line.
func (q *FairQueue) Push(name cache.ObjectName) {
	if q.waiting == nil {
		q.waiting = map[string][]cache.ObjectName{}
	}
	if len(q.waiting[name.Namespace]) == 0 {
		q.turns = append(q.turns, name.Namespace)
	}
	q.waiting[name.Namespace] = append(q.waiting[name.Namespace], name)
	q.length++
}

// Pop takes the next name from a queue that is not empty.
func (q *FairQueue) Pop() cache.ObjectName {
	namespace := q.turns[0]
	q.turns = q.turns[1:]
	line := q.waiting[namespace]
	if len(line) == 1 {
		delete(q.waiting, namespace)
	} else {
		q.waiting[namespace] = line[1:]
		q.turns = append(q.turns, namespace)
	}
	q.length--
	return line[0]
}

// Len returns the number of names that wait.
func (q *FairQueue) Len() int { return q.length }

// Touch implements workqueue.Queue. Being added again gains a name nothing.
func (q *FairQueue) Touch(cache.ObjectName) {}
