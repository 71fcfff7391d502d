package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// quorumTimeout covers an election.
const quorumTimeout = 3 * time.Second

func (m *member) id() uint64 { return uint64(m.etcd.Server.MemberID()) }

func (m *member) leads() bool { return m.etcd.Server.Lead() == m.id() }

// members lists etcd's members through a quorum.
func (m *member) members(ctx context.Context, store *installation.Store) ([]installation.Member, error) {
	ctx, cancel := context.WithTimeout(ctx, quorumTimeout)
	defer cancel()
	listed, err := m.etcd.Server.MemberList(ctx, &etcdserverpb.MemberListRequest{Linearizable: true})
	var members []installation.Member
	for _, l := range listed {
		found := installation.Member{Name: l.Name, ID: uint64(l.ID), Learner: l.IsLearner}
		if len(l.PeerURLs) > 0 && l.PeerURLs[0] != noPeerURL {
			found.URL = l.PeerURLs[0]
		}
		known, _ := store.Member(found.ID)
		found.Node = cmp.Or(store.Reports[l.Name].Node, known.Node)
		members = append(members, found)
	}
	slices.SortFunc(members, func(a, b installation.Member) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return members, err
}

// announceAddress tells the others if this member has moved.
func (m *member) announceAddress(ctx context.Context) error {
	self := m.etcd.Server.Cluster().Member(types.ID(m.id()))
	if m.peerURL == nil || self == nil || slices.Equal(self.PeerURLs, []string{m.url()}) {
		return nil
	}
	self.PeerURLs = []string{m.url()}
	if _, err := m.etcd.Server.UpdateMember(ctx, *self); err != nil {
		return fmt.Errorf("announcing the member's new address: %w", err)
	}
	return nil
}

// lead makes at most one change to the membership, and enters the members in the Record.
func (m *member) lead(ctx context.Context, store *installation.Store) error {
	members, err := m.members(ctx, store)
	if err != nil {
		return err
	}
	var changeErr error
	// A learner may be promoted only once it is on record, where whoever is about to destroy its Node sees it.
	if m.peerURL != nil && slices.Equal(members, store.Members) {
		changeErr = m.changeMembers(ctx, store)
		if members, err = m.members(ctx, store); err != nil {
			return err
		}
	}
	if store.Founder = ""; !slices.Equal(members, store.Members) {
		store.Members, store.Index = members, m.etcd.Server.AppliedIndex()
	}
	return changeErr
}

func (m *member) changeMembers(ctx context.Context, store *installation.Store) error {
	leaving := map[string]bool{}
	nodes := map[string]string{}
	for name, report := range store.Reports {
		nodes[name] = report.Node
	}
	for _, listed := range store.Members {
		nodes[listed.Name] = listed.Node
	}
	for name, node := range nodes {
		exists, leaves, err := m.nodeState(ctx, node)
		if err != nil {
			return err
		}
		leaving[name] = leaves
		if !exists && !slices.ContainsFunc(store.Members, func(listed installation.Member) bool { return listed.Name == name }) {
			delete(store.Reports, name)
		}
	}

	for _, c := range changes(store.Members, store.Reports, leaving) {
		err := m.apply(ctx, c)
		if errors.Is(err, membership.ErrIDRemoved) && c.verb == add {
			delete(store.Reports, c.member.Name) // which has it choose another ID
		}
		if err == nil {
			klog.InfoS("Changed the members of Remuda's etcd", "change", c.verb, "member", c.member.Name, "id", fmt.Sprintf("%x", c.member.ID))
			return nil
		}
		klog.InfoS("A change to the members of Remuda's etcd has to wait", "change", c.verb, "member", c.member.Name, "cause", err)
		if ctx.Err() != nil || !m.leads() {
			break
		}
	}
	return nil
}

func (m *member) apply(ctx context.Context, c change) (err error) {
	server := m.etcd.Server
	switch {
	case c.verb == add:
		_, err = server.AddMember(ctx, membership.Member{
			ID: types.ID(c.member.ID), Attributes: membership.Attributes{Name: c.member.Name},
			RaftAttributes: membership.RaftAttributes{PeerURLs: []string{c.member.URL}, IsLearner: true},
		})
	case c.verb == promote:
		_, err = server.PromoteMember(ctx, c.member.ID)
	case c.member.ID == m.id():
		err = cmp.Or(server.TryTransferLeadershipOnShutdown(), errors.New("that is for the next leader to do"))
	default:
		_, err = server.RemoveMember(ctx, c.member.ID)
	}
	return err
}

// nodeState says whether a member's Node exists, and whether the member has to leave. One without a Node never has.
func (m *member) nodeState(ctx context.Context, name string) (exists, leaves bool, err error) {
	if name == "" {
		return true, false, nil
	}
	node, err := m.cluster.Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, true, nil
	} else if err != nil {
		return false, false, err
	}
	return true, node.Annotations[v1beta1.LeaveStoreAnnotation] != "", nil
}
