package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/installation"
)

const (
	// maxSocketPath is the shortest limit among the systems that have unix sockets.
	maxSocketPath = 100
	// maxLearners keeps a learner that never starts from shutting the others out.
	maxLearners = 16
	// noPeerURL is etcd's default. It stands in the configuration of a member that listens for no peer.
	noPeerURL = "http://localhost:2380"
)

// claimSocket locks the directory first, because etcd would remove a running server's socket before it finds the
// database taken. The socket is etcd's only listener for clients, in a directory that other users cannot enter.
func (m *member) claimSocket() error {
	dir := m.path("run")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Mounting a volume with an fsGroup opens its directories to the group.
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	lock, err := fileutil.TryLockFile(filepath.Join(dir, "lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return errors.New("another process uses it; each API server needs a directory of its own")
	} else if err != nil {
		return err
	}
	m.cleanups = append(m.cleanups, func() { _ = lock.Close() })

	const name = "etcd.sock"
	if len(filepath.Join(dir, name)) > maxSocketPath {
		if dir, err = os.MkdirTemp("", "remuda"); err != nil {
			return err
		}
		m.cleanups = append(m.cleanups, func() { _ = os.RemoveAll(dir) })
	}
	m.socket = filepath.Join(dir, name)
	return nil
}

func (m *member) endpoint() string { return "unix://" + m.socket }

// isolated configures an etcd that listens for nobody. In an empty directory it is a cluster of one.
func (m *member) isolated(dir string) *embed.Config {
	config := embed.NewConfig()
	config.Name, config.Dir = m.Name, dir
	config.InitialCluster = m.Name + "=" + noPeerURL
	config.ListenPeerUrls, config.ListenClientUrls = nil, nil
	config.QuotaBackendBytes, config.MaxLearners = withReserve(m.QuotaBytes), maxLearners
	config.EnableGRPCGateway = false
	// With no peer to wait for, a short election only shortens the start.
	config.TickMs, config.ElectionMs = 50, 250
	config.LogLevel = "error"
	return config
}

// start starts the member that a disk describes. With peers given, it joins them.
func (m *member) start(d disk, peers []installation.Member) error {
	config := m.isolated(m.path(dataName))
	config.ListenClientUrls = []url.URL{{Scheme: "unix", Path: m.socket}}
	config.AdvertiseClientUrls = config.ListenClientUrls
	config.InitialClusterToken = d.Generation
	if m.peerURL != nil {
		config.ListenPeerUrls = []url.URL{{Scheme: "https", Host: m.PeerBindAddress}}
		config.AdvertisePeerUrls, config.PeerTLSInfo = []url.URL{*m.peerURL}, m.peerTLS()
		config.InitialCluster = config.InitialClusterFromName(m.Name)
		config.TickMs, config.ElectionMs = 100, 1000
		// A disk that is too full for this may still serve.
		d.FailedStarts++
		_ = d.write(config.Dir)
	}
	if peers != nil {
		var entries []string
		for _, peer := range peers {
			entries = append(entries, peer.Name+"="+cmp.Or(peer.URL, noPeerURL))
		}
		config.InitialCluster, config.ClusterState = strings.Join(entries, ","), embed.ClusterStateFlagExisting
	}
	started, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	m.wantedID = 0

	id := uint64(started.Server.MemberID())
	if d.ID != 0 && d.ID != id {
		// A peer that lags has named the ID which this address had before. Under that ID the member could vote twice.
		stopEtcd(started)
		return errors.Join(fmt.Errorf("a peer took the new member %x for the member %x", d.ID, id), os.RemoveAll(config.Dir))
	}
	m.etcd, m.running = started, d.Generation
	klog.InfoS("Started the member of Remuda's etcd", "member", m.Name, "id", fmt.Sprintf("%x", id), "generation", d.Generation)
	select {
	case <-started.Server.ReadyNotify():
	case <-time.After(time.Second):
	}
	return nil
}

// stopEtcd also ends an etcd that has never had a quorum, for which Close alone would wait.
func stopEtcd(e *embed.Etcd) {
	if !closed(e.Server.ReadyNotify()) {
		e.Server.HardStop()
	}
	e.Close()
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// await polls an etcd until a condition is met, or it has stopped.
func await(ctx context.Context, e *embed.Etcd, met func() bool) error {
	for !met() && !closed(e.Server.StopNotify()) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}
