// Package store runs or reaches the etcd that contains Remuda's objects. It keeps that etcd's identity and, if it is
// embedded, its membership. docs/concepts/store.md describes the rules.
package store

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/installation"
)

// ErrRestart means that the process must start again: its member has ended, or its caches are of other data.
var ErrRestart = errors.New("the API server has to start again")

// Options configure the embedded etcd. Without a Dir, none is started.
type Options struct {
	Dir              string
	SnapshotDir      string
	SnapshotInterval time.Duration
	SnapshotsKept    int
	// QuotaBytes is the size at which the database, embedded or not, takes no new objects.
	QuotaBytes int64

	// Name tells this API server's member from the others, and stays with its disk.
	Name string
	// Node is set if Dir is on that Node's disk. The member then ends with the Node.
	Node string
	// PeerHost, or else the cluster IP of PeerService, is where the other members reach this one, at PeerPort.
	// Without either there can be no others.
	PeerHost, PeerService string
	PeerPort              int
	// PeerBindAddress is the host and port on which it listens for them.
	PeerBindAddress string

	// Waiting is told why Open has not returned yet.
	Waiting func(why string)
}

// Store is a connection to etcd, and the embedded member if there is one.
type Store struct {
	client *clientv3.Client
	prefix string
	member *member
	// generation is that of the member which Open has started.
	generation string
	changes    changeWatch
	quota      int64
	usage      *usage
	pressure   pressure
}

// Open connects to the servers in config. Or it waits until the embedded member is part of a quorum, however long that
// takes, and points config at it.
func Open(ctx context.Context, options Options, cluster corev1client.CoreV1Interface, config *storagebackend.Config) (*Store, error) {
	s := &Store{prefix: path.Join("/", config.Prefix), quota: options.QuotaBytes, usage: newUsage(options.QuotaBytes)}
	if options.Dir != "" {
		var err error
		if s.member, err = startMember(ctx, options, cluster); err != nil {
			return nil, fmt.Errorf("starting the embedded etcd in %s: %w", options.Dir, err)
		}
		s.generation, config.Transport.ServerList = s.member.running, []string{s.member.endpoint()}
	}
	if err := s.connect(config.Transport); err != nil {
		s.Close()
		return nil, fmt.Errorf("connecting to etcd: %w", err)
	}
	return s, nil
}

func (s *Store) connect(to storagebackend.TransportConfig) (err error) {
	config := clientv3.Config{Endpoints: to.ServerList, Logger: zap.NewNop()}
	if to.CertFile != "" || to.TrustedCAFile != "" {
		files := transport.TLSInfo{CertFile: to.CertFile, KeyFile: to.KeyFile, TrustedCAFile: to.TrustedCAFile}
		if config.TLS, err = files.ClientConfig(); err != nil {
			return err
		}
	}
	s.client, err = clientv3.New(config)
	return err
}

// Run measures etcd and maintains the embedded member until ctx ends, or returns ErrRestart.
func (s *Store) Run(ctx context.Context) error {
	var maintaining sync.WaitGroup
	defer maintaining.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, step := range []func(context.Context) error{s.measure, s.followUsage} {
		log := rate.Sometimes{Interval: time.Minute}
		maintaining.Go(func() {
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				if err := step(ctx); err != nil && ctx.Err() == nil {
					log.Do(func() { klog.InfoS("Could not measure Remuda's etcd, and will try again", "cause", err) })
				}
			}, measureInterval)
		})
	}
	if s.member == nil {
		<-ctx.Done()
		return nil
	}
	// The jitter keeps the members from defragmenting at once.
	maintaining.Go(func() {
		wait.JitterUntilWithContext(ctx, func(ctx context.Context) { s.maintain(ctx, time.Now()) }, maintenanceInterval, 0.2, true)
	})
	return s.member.run(ctx)
}

// Member returns the name of the embedded member, or "" with an external etcd.
func (s *Store) Member() string {
	if s.member == nil {
		return ""
	}
	return s.member.Name
}

// Follows reports whether another member of the embedded etcd leads it.
func (s *Store) Follows() bool { return s.member != nil && !s.member.leads() }

// Superseded reports whether a Record describes another embedded etcd than this one. Then this one must not write to
// the cluster.
func (s *Store) Superseded(record *installation.Record) bool {
	return s.member != nil && record.Store.Generation != s.generation
}

// Close ends the connection, and stops the embedded member. Run must have returned.
func (s *Store) Close() {
	if s.client != nil {
		_ = s.client.Close() // it reports only that its own context was cancelled
	}
	if s.member != nil {
		s.member.close()
	}
}

func (s *Store) key(name string) string { return path.Join(s.prefix, name) }
