package apiserver

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
)

func TestALargeWriteHoldsUpOnlyTheTenantsOfItsNamespace(t *testing.T) {
	type write struct {
		namespace, name, group string
		size                   int
	}
	large, small := write{namespace: "a", size: 1 << 20}, write{namespace: "a", size: 500}
	for name, test := range map[string]struct {
		running write
		times   int
		next    write
		waits   bool
	}{
		"behind a large body":                    {large, 1, small, true},
		"behind a small patch of a large object": {write{namespace: "a", name: "large", size: 20}, 1, small, true},
		"beside 15 small writes":                 {small, 15, small, false},
		"behind 16 small writes":                 {small, 16, small, true},
		"in another namespace":                   {large, 1, write{namespace: "b", size: 1 << 20}, false},
		"of a controller":                        {large, 1, write{namespace: "a", group: "system:serviceaccounts:remuda-system"}, false},
		"of a tenant's ServiceAccount":           {large, 1, write{namespace: "a", group: "system:serviceaccounts:a"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				queue := newTurns(func(_, _, name string) int64 { return map[string]int64{"large": 100 << 10}[name] })
				begin := func(w write) (func(), error) {
					ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
					defer cancel()
					ctx = request.WithRequestInfo(ctx, &request.RequestInfo{Namespace: w.namespace, Name: w.name})
					return queue.wait(request.WithUser(ctx, &user.DefaultInfo{Groups: []string{w.group}}), w.size)
				}
				var ends []func()
				for range test.times {
					done, err := begin(test.running)
					if err != nil {
						t.Fatal(err)
					}
					ends = append(ends, done)
				}
				done, err := begin(test.next)
				if apierrors.IsTooManyRequests(err) != test.waits {
					t.Errorf("the next write got %v, want it to wait: %t", err, test.waits)
				}
				if err == nil {
					ends = append(ends, done)
				}
				for _, done := range ends {
					done()
				}
				if _, err := begin(large); err != nil {
					t.Errorf("after all writes have ended, a large one got %v", err)
				}
			})
		})
	}
}
