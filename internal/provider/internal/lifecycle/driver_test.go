package lifecycle

import (
	"context"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// script answers each Get with its next state, and notes the calls that change something. The rest of
// the steps' behaviour is covered by the conformance suite, through each provider.
type script struct {
	Client[struct{}]
	states []v1beta1.InstanceState
	calls  []string
}

const broken v1beta1.InstanceState = "broken"

func (s *script) Get(_ context.Context, id string) (*Server[struct{}], error) {
	server := &Server[struct{}]{Instance: cloud.Instance{ID: id, State: s.states[0]}}
	s.states = s.states[1:]
	switch server.State {
	case v1beta1.InstanceGone:
		return nil, nil
	case broken:
		server.Broken = cloud.Errorf(cloud.NoCapacity, "no host")
	}
	return server, nil
}

func (s *script) Restart(context.Context, Server[struct{}]) error {
	s.calls = append(s.calls, "start")
	return nil
}

func (s *script) Destroy(context.Context, Server[struct{}]) error {
	s.calls = append(s.calls, "destroy")
	return nil
}

func TestEnsureActsOnlyOnWhatItSeesTwice(t *testing.T) {
	for states, want := range map[string]string{
		"Gone Running":                    "wait done",
		"Gone Starting Gone Running":      "wait wait wait done",
		"Gone Gone":                       "wait InstanceVanished",
		"Stopped Running":                 "wait done",
		"Stopped Stopped Stopped Running": "wait start wait wait done",
		"broken Gone Gone Gone":           "destroy wait NoCapacity NoCapacity NoCapacity",
	} {
		parts := &script{}
		for state := range strings.FieldsSeq(states) {
			parts.states = append(parts.states, v1beta1.InstanceState(state))
		}
		steps, ref := New(parts, nil, 0), cloud.Ref{Observed: &cloud.Instance{ID: "1"}}
		for len(parts.states) > 0 {
			progress, err := steps.Ensure(t.Context(), ref, cloud.Boot{})
			outcome := map[bool]string{false: "wait", true: "done"}[progress.Done]
			if err != nil {
				outcome = string(cloud.KindOf(err))
			}
			parts.calls, ref.Resume = append(parts.calls, outcome), progress.Resume
		}
		if got := strings.Join(parts.calls, " "); got != want {
			t.Errorf("seeing %s: got %s, want %s", states, got, want)
		}
	}
}

func TestPlainTagsKeepOwnershipWholeAndFitTheRest(t *testing.T) {
	codec := PlainTags{MaxLength: 50, InstallationKey: "remuda-install"}
	id := cloud.Identity{Installation: strings.Repeat("i", 32), Key: strings.Repeat("k", 32), Machine: "a.b" + strings.Repeat("c", 80)}
	tags := codec.With([]string{"mine", "remuda-key:old"}, id)
	got := codec.Identity(tags)
	if !id.Owns(got.Tags()) || got.Machine != "a_b"+strings.Repeat("c", 32) || len(tags) != 4 || tags[0] != "mine" {
		t.Errorf("got %+v from %q", got, tags)
	}
	if id.Owns(codec.Identity(append(tags, "remuda-key:other")).Tags()) {
		t.Error("a server with two keys was taken for one's own")
	}
}

func TestAddressesAreSortedAndReal(t *testing.T) {
	got := Addresses([]string{"fd00::1", "", "10.0.0.2", "10.0.0.2"}, []string{"0.0.0.0", "<nil>", "192.0.2.1"})
	want := []corev1.NodeAddress{{Type: "InternalIP", Address: "10.0.0.2"}, {Type: "InternalIP", Address: "fd00::1"}, {Type: "ExternalIP", Address: "192.0.2.1"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
