package controlplane

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const etcdTimeout = 4 * time.Second

// etcdClient calls single members. It uses etcd's generated client, because the usual one balances
// between members and retries, and so hides which of them work.
type etcdClient struct{ tls *tls.Config }

func (c etcdClient) call(ctx context.Context, address string, do func(context.Context, *grpc.ClientConn) error) error {
	target, err := url.Parse(address)
	if err != nil {
		return err
	}
	connection, err := grpc.NewClient("passthrough:///"+target.Host, grpc.WithTransportCredentials(credentials.NewTLS(c.tls)), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }()
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	return do(ctx, connection)
}

// answer is what one member says. Its list is linearizable, so giving it proves that the member is in a quorum and up to date.
type answer struct {
	status *pb.StatusResponse
	list   *pb.MemberListResponse
	err    error
}

func (c etcdClient) ask(ctx context.Context, address string) (a answer) {
	a.err = c.call(ctx, address, func(ctx context.Context, connection *grpc.ClientConn) (err error) {
		if a.list, err = pb.NewClusterClient(connection).MemberList(ctx, &pb.MemberListRequest{Linearizable: true}); err == nil {
			a.status, err = pb.NewMaintenanceClient(connection).Status(ctx, &pb.StatusRequest{})
		}
		return err
	})
	return a
}

// askAll adds the answers of the addresses that have not been asked yet.
func (c etcdClient) askAll(ctx context.Context, addresses []string, answers map[string]answer) {
	addresses = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(addresses))), func(address string) bool {
		_, asked := answers[address]
		return asked
	})
	fresh := make([]answer, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			fresh[i].err = framework.Guard(ctx, func() error {
				fresh[i] = c.ask(ctx, address)
				return fresh[i].err
			})
		})
	}
	asking.Wait()
	for i, address := range addresses {
		answers[address] = fresh[i]
	}
}

// members finds the cluster through any of the addresses, and asks each voter for itself.
func (c etcdClient) members(ctx context.Context, addresses []string) ([]*member, *framework.Blocker) {
	answers := map[string]answer{}
	c.askAll(ctx, addresses, answers)
	asked := slices.Sorted(maps.Keys(answers))
	if len(asked) == 0 {
		return nil, framework.Blockerf(v1beta1.ReasonNoQuorum, "no control-plane Machine's Node has kubeadm's etcd pod; if etcd runs elsewhere, set spec.etcd.membership to Unmanaged")
	}
	i := slices.IndexFunc(asked, func(address string) bool { return answers[address].err == nil })
	if i < 0 {
		return nil, framework.Blockerf(v1beta1.ReasonNoQuorum, "etcd has no quorum, or Remuda cannot reach it; bring its members back (%s: %v)", asked[0], answers[asked[0]].err)
	}
	for _, listed := range answers[asked[i]].list.Members {
		if !listed.IsLearner {
			addresses = append(addresses, listed.ClientURLs...)
		}
	}
	c.askAll(ctx, addresses, answers)
	// Waiting for a member that hangs takes seconds, so the list and the leader are read once more.
	latest := c.ask(ctx, asked[i])
	if latest.err != nil {
		return nil, framework.Blockerf(v1beta1.ReasonNoQuorum, "etcd has stopped answering (%s: %v)", asked[i], latest.err)
	}
	return summarise(latest, answers)
}

func summarise(latest answer, answers map[string]answer) ([]*member, *framework.Blocker) {
	var members []*member
	for _, listed := range latest.list.Members {
		m := &member{id: listed.ID, name: listed.Name, learner: listed.IsLearner, leader: listed.ID == latest.status.Leader}
		for _, peer := range listed.PeerURLs {
			if parsed, err := url.Parse(peer); err == nil {
				m.hosts = append(m.hosts, parsed.Hostname())
			}
		}
		members = append(members, m)
	}
	for _, address := range slices.Sorted(maps.Keys(answers)) {
		switch a := answers[address]; {
		case a.err != nil:
		case a.status.Header.ClusterId != latest.status.Header.ClusterId:
			return nil, framework.Blockerf(v1beta1.ReasonEtcdFault, "the control plane runs two etcd clusters, and %s is in the other; stop the members of the wrong one", address)
		case len(a.status.Errors) > 0:
			return nil, framework.Blockerf(v1beta1.ReasonEtcdFault, "etcd reports %s; see etcdctl alarm list", strings.Join(a.status.Errors, ", "))
		default:
			if m := first(members, func(m *member) bool { return m.id == a.status.Header.MemberId && !m.learner }); m != nil {
				m.healthy, m.url = true, address
			}
		}
	}
	return members, nil
}

// remove goes through a member that stays, since one that removes itself may never answer.
func (c etcdClient) remove(ctx context.Context, members []*member, leaving *member) error {
	via := first(members, func(m *member) bool { return m != leaving && m.healthy })
	if via == nil {
		return errors.New("no other etcd member answers")
	}
	err := c.call(ctx, via.url, func(ctx context.Context, connection *grpc.ClientConn) error {
		_, err := pb.NewClusterClient(connection).MemberRemove(ctx, &pb.MemberRemoveRequest{ID: leaving.id})
		return err
	})
	if err != nil {
		return fmt.Errorf("removing the etcd member %s: %w", leaving, err)
	}
	return nil
}

func (c etcdClient) moveLeader(ctx context.Context, from, to *member) error {
	err := c.call(ctx, from.url, func(ctx context.Context, connection *grpc.ClientConn) error {
		_, err := pb.NewMaintenanceClient(connection).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: to.id})
		return err
	})
	if err != nil {
		return fmt.Errorf("moving etcd's leadership to %s: %w", to, err)
	}
	return nil
}
