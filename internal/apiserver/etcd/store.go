// Package etcd runs or reaches the etcd that contains Remuda's objects, and keeps its identity.
package etcd

import (
	"context"
	"fmt"
	"path"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"k8s.io/apiserver/pkg/storage/storagebackend"
)

// Options configure the embedded etcd. Without a Dir, none is started.
type Options struct {
	Dir              string
	SnapshotDir      string
	SnapshotInterval time.Duration
	SnapshotsKept    int
	// QuotaBytes is the size at which the database rejects writes.
	QuotaBytes int64
}

// Store is a connection to etcd, and the embedded server if there is one.
type Store struct {
	client   *clientv3.Client
	prefix   string
	embedded *embedded
}

// Open connects to the servers in config, or starts the embedded etcd and points config at it.
func Open(ctx context.Context, options Options, config *storagebackend.Config) (*Store, error) {
	s := &Store{prefix: path.Join("/", config.Prefix)}
	if options.Dir != "" {
		var err error
		if s.embedded, err = startEmbedded(ctx, options); err != nil {
			return nil, fmt.Errorf("starting the embedded etcd in %s: %w", options.Dir, err)
		}
		config.Transport.ServerList = []string{s.embedded.endpoint}
	}
	if err := s.connect(ctx, config.Transport); err != nil {
		s.Close()
		return nil, fmt.Errorf("connecting to etcd: %w", err)
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, to storagebackend.TransportConfig) error {
	config := clientv3.Config{Endpoints: to.ServerList, Logger: zap.NewNop()}
	var err error
	if to.CertFile != "" || to.TrustedCAFile != "" {
		files := transport.TLSInfo{CertFile: to.CertFile, KeyFile: to.KeyFile, TrustedCAFile: to.TrustedCAFile}
		if config.TLS, err = files.ClientConfig(); err != nil {
			return err
		}
	}
	if s.client, err = clientv3.New(config); err != nil || s.embedded == nil {
		return err
	}
	return s.noticeRestore(ctx)
}

// Run maintains the embedded etcd until ctx ends, or returns why that etcd stopped.
func (s *Store) Run(ctx context.Context) error {
	if s.embedded == nil {
		<-ctx.Done()
		return nil
	}
	ticker := time.NewTicker(maintenanceInterval)
	defer ticker.Stop()
	for {
		s.maintain(ctx, time.Now())
		select {
		case <-ctx.Done():
			return nil
		case <-s.embedded.server.Server.StopNotify():
			return fmt.Errorf("the embedded etcd in %s stopped", s.embedded.options.Dir)
		case <-ticker.C:
		}
	}
}

// Close ends the connection, and stops the embedded etcd.
func (s *Store) Close() {
	if s.client != nil {
		_ = s.client.Close() // it reports only that its own context was cancelled
	}
	if s.embedded != nil {
		s.embedded.close()
	}
}
