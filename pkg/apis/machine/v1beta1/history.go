package v1beta1

import (
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The bounds of a Machine's history.
const (
	maxHistoryEntries = 20
	maxHistoryMessage = 512
)

// Bounded returns the Origin with its message cut to what a history keeps.
func (o Origin) Bounded() Origin {
	if runes := []rune(o.Message); len(runes) > maxHistoryMessage {
		o.Message = string(runes[:maxHistoryMessage-1]) + "…"
	}
	return o
}

// Origin returns why the Machine is disrupted, and who asked.
func (d *Disruption) Origin() Origin {
	return Origin{Cause: string(d.Cause), RequestedBy: d.RequestedBy, Message: d.Message}
}

// Record adds an entry to a Machine's history. A full one keeps what led to the join, and drops the next oldest.
func (m *Machine) Record(action HistoryAction, at time.Time, origin Origin) {
	history := append(slices.Clone(m.Status.History), HistoryEntry{Action: action, At: metav1.NewTime(at).Rfc3339Copy(), Origin: origin.Bounded()})
	if len(history) > maxHistoryEntries {
		oldest := max(2, slices.IndexFunc(history, func(entry HistoryEntry) bool {
			return entry.Action != HistoryCreate && entry.Action != HistoryFetch && entry.Action != HistoryJoin
		}))
		history = slices.Delete(history, oldest, oldest+1)
	}
	m.Status.History = history
}

// Latest returns the last entry of an action in a Machine's history, and whether there is one.
func (m *Machine) Latest(action HistoryAction) (HistoryEntry, bool) {
	for _, entry := range slices.Backward(m.Status.History) {
		if entry.Action == action {
			return entry, true
		}
	}
	return HistoryEntry{}, false
}

// OriginOf returns the cause and the asker of a step that follows from the Machine's creation or deletion.
func (m *Machine) OriginOf(start HistoryAction) Origin {
	entry, _ := m.Latest(start)
	return Origin{Cause: entry.Cause, RequestedBy: entry.RequestedBy}
}

// SetOrigin has a write tell the API server why it is made. See OriginAnnotation.
func SetOrigin(object metav1.Object, entry HistoryEntry) {
	entry.Origin = entry.Bounded()
	encoded, _ := json.Marshal(entry) // strings always marshal
	annotations := object.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[OriginAnnotation] = string(encoded)
	object.SetAnnotations(annotations)
}
