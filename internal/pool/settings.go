package pool

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// settings contains a hash for each part of a template that changes in place.
type settings struct{ metadata, node, deletion string }

func settingsOf(template *v1beta1.MachineTemplate) settings {
	return settings{meaning.Hash(template.Metadata), meaning.Hash(template.Spec.Node), meaning.Hash(template.Spec.Deletion)}
}

func recorded(m *v1beta1.Machine) (s settings) {
	rest := m.Annotations[v1beta1.SettingsAnnotation]
	s.metadata, rest, _ = strings.Cut(rest, ".")
	s.node, s.deletion, _ = strings.Cut(rest, ".")
	return s
}

func (s settings) record(m *v1beta1.Machine) {
	annotate(m, v1beta1.SettingsAnnotation, strings.TrimRight(s.metadata+"."+s.node+"."+s.deletion, "."))
}

// apply returns a copy of a Machine with the parts of the template that changed since it was last given them.
func (s settings) apply(template *v1beta1.MachineTemplate, m *v1beta1.Machine) *v1beta1.Machine {
	had := recorded(m)
	m, template = m.DeepCopy(), template.DeepCopy()
	if !meaning.Matches(had.metadata, template.Metadata) {
		for key, value := range template.Metadata.Labels {
			metav1.SetMetaDataLabel(&m.ObjectMeta, key, value)
		}
		for key, value := range template.Metadata.Annotations {
			metav1.SetMetaDataAnnotation(&m.ObjectMeta, key, value)
		}
	}
	if !meaning.Matches(had.node, template.Spec.Node) {
		m.Spec.Node = resolve.Node(template.Spec.Node, &m.Spec)
	}
	if !meaning.Matches(had.deletion, template.Spec.Deletion) {
		m.Spec.Deletion = template.Spec.Deletion
	}
	s.record(m)
	return m
}

// WithSettings does the same for a Machine of something that is no pool.
func WithSettings(template *v1beta1.MachineTemplate, m *v1beta1.Machine) *v1beta1.Machine {
	return settingsOf(template).apply(template, m)
}

// CopySettings gives a set's Machines, also those that are being deleted, the settings that change in place.
func (s *Syncer) CopySettings(ctx context.Context, set *v1beta1.MachineSet) error {
	wanted, hooks := settingsOf(&set.Spec.Template), rollout.HooksOf(set, &set.Spec.Template)
	behind := slices.DeleteFunc(s.cached(set), func(m *v1beta1.Machine) bool { return (recorded(m) == wanted && !hooks.Pending(m)) || !s.counts(m) })
	if len(behind) == 0 {
		return nil
	}
	// They may be ahead of a set that the cache has not caught up with, and must not get its old settings back.
	if live, err := s.env.Remuda.MachineV1beta1().MachineSets(set.Namespace).Get(ctx, set.Name, metav1.GetOptions{}); err != nil {
		return err
	} else if live.UID != set.UID || live.Generation != set.Generation {
		return ErrStale
	}
	return inParallel(ctx, behind, func(m *v1beta1.Machine) error {
		if _, err := s.copySettings(ctx, set, wanted, m); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

// awaitsDeletionSettings reports whether a Machine's set still lacks its deployment's, as when the server has
// rejected the update. Deleting the Machine now could destroy an instance that is to be released, or pass a hook.
func (p *Pool) awaitsDeletionSettings(m *v1beta1.Machine) bool {
	has, wanted := &p.setOf(m).Spec.Template.Spec, &p.Spec.Template.Spec
	return !meaning.Equal(has.Deletion, wanted.Deletion) || rollout.HookRecord(has.LifecycleHooks) != rollout.HookRecord(wanted.LifecycleHooks)
}

// HasDeletionSettings reports whether a Machine has been given the deletion settings and the hooks that a
// template has now, as far as its own records tell.
func HasDeletionSettings(m *v1beta1.Machine, template *v1beta1.MachineTemplate) bool {
	hooks, known := m.Annotations[v1beta1.HooksAnnotation]
	return meaning.Matches(recorded(m).deletion, template.Spec.Deletion) && (!known || hooks == rollout.HookRecord(template.Spec.LifecycleHooks))
}

// copyDeletionSettings makes sure that a Machine which is about to be deleted leaves as the template
// says now. One edit may both shrink a pool and add a hook, or ask for its instances to be released.
func (s *Syncer) copyDeletionSettings(ctx context.Context, set *v1beta1.MachineSet, m *v1beta1.Machine) (*v1beta1.Machine, error) {
	if HasDeletionSettings(m, &set.Spec.Template) && !rollout.HooksOf(set, &set.Spec.Template).Pending(m) {
		return m, nil
	}
	return s.copySettings(ctx, set, settingsOf(&set.Spec.Template), m)
}

func (s *Syncer) copySettings(ctx context.Context, set *v1beta1.MachineSet, wanted settings, m *v1beta1.Machine) (*v1beta1.Machine, error) {
	hooked := m.DeepCopy()
	rollout.HooksOf(set, &set.Spec.Template).Apply(hooked)
	written, err := patch.Object(ctx, s.env.Remuda.MachineV1beta1().Machines(m.Namespace), m, wanted.apply(&set.Spec.Template, hooked))
	if err != nil {
		return nil, fmt.Errorf("updating Machine %s: %w", m.Name, err)
	}
	return written, nil
}
