package store

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// reservationSeconds outlasts any request.
const reservationSeconds = 120

func (s *Store) reservationPrefix(namespace string) string {
	return s.key("reservations/"+namespace) + "/"
}

// Reserve tells all API servers that an object is on its way into a namespace, until release is called or the
// reservation lapses.
func (s *Store) Reserve(ctx context.Context, namespace string) (release func(context.Context) error, _ error) {
	lease, err := s.client.Grant(ctx, reservationSeconds)
	if err != nil {
		return nil, err
	}
	_, err = s.client.Put(ctx, fmt.Sprintf("%s%x", s.reservationPrefix(namespace), lease.ID), "", clientv3.WithLease(lease.ID))
	return func(ctx context.Context) error {
		_, err := s.client.Revoke(ctx, lease.ID)
		return err
	}, err
}

// Reserved reports whether a namespace has a reservation.
func (s *Store) Reserved(ctx context.Context, namespace string) (bool, error) {
	found, err := s.client.Get(ctx, s.reservationPrefix(namespace), clientv3.WithPrefix(), clientv3.WithCountOnly())
	return err == nil && found.Count > 0, err
}
