// Package servingcert issues and rotates the API server's certificate, and keeps the APIService's CA
// bundle. All replicas share one Secret, and any of them may take the next step.
package servingcert

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	certutil "k8s.io/client-go/util/cert"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	secretName     = "remuda-serving-cert"
	apiServiceName = "v1beta1." + v1beta1.GroupName
	// hostName is the name that the aggregator checks, however it reaches the Service.
	hostName = "remuda-apiserver." + v1beta1.SystemNamespace + ".svc"

	lifetime    = 365 * 24 * time.Hour
	renewBefore = lifetime / 3
	// overlap is how long the next CA is trusted before anything is served with it.
	overlap = 10 * time.Minute
)

// The keys of the Secret. Each certificate is followed by its own CA, whose key is not kept.
const (
	currentCert  = "tls.crt"
	currentKey   = "tls.key"
	nextCert     = "next.crt"
	nextKey      = "next.key"
	nextSince    = "next.since"
	previousCert = "previous.crt"
)

// APIServices is the part of the aggregator's client that a Rotator needs.
type APIServices interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (*apiregistrationv1.APIService, error)
	Patch(ctx context.Context, name string, patchType types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (*apiregistrationv1.APIService, error)
}

// Rotator gives the server its current certificate.
type Rotator struct {
	Secrets     corev1client.SecretInterface
	APIServices APIServices
	Now         func() time.Time

	mutex     sync.Mutex
	cert, key []byte
	listeners []dynamiccertificates.Listener
}

// Name implements dynamiccertificates.CertKeyContentProvider.
func (*Rotator) Name() string { return secretName }

// CurrentCertKeyContent implements dynamiccertificates.CertKeyContentProvider.
func (r *Rotator) CurrentCertKeyContent() (cert, key []byte) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.cert, r.key
}

// AddListener implements dynamiccertificates.CertKeyContentProvider.
func (r *Rotator) AddListener(listener dynamiccertificates.Listener) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.listeners = append(r.listeners, listener)
}

// Reconcile takes the step that is due, if any.
func (r *Rotator) Reconcile(ctx context.Context) error {
	secret, err := r.Secrets.Get(ctx, secretName, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secretName}}
	} else if err != nil {
		return err
	}
	service, err := r.APIServices.Get(ctx, apiServiceName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		service = nil // it may be created after the server, or have been removed before it
	} else if err != nil {
		return err
	}
	published := service != nil && bytes.Equal(service.Spec.CABundle, bundle(secret.Data))
	data, err := advance(secret.Data, r.Now(), published)
	if err != nil {
		return err
	}
	if !maps.EqualFunc(data, secret.Data, bytes.Equal) {
		secret.Data = data
		if missing {
			_, err = r.Secrets.Create(ctx, secret, metav1.CreateOptions{})
		} else {
			_, err = r.Secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		if err != nil {
			return err
		}
	}
	r.serve(data[currentCert], data[currentKey])
	return r.publish(ctx, service, bundle(data))
}

// advance returns the Secret's next content. published says whether the APIService trusts all of data.
func advance(data map[string][]byte, now time.Time, published bool) (map[string][]byte, error) {
	left := remaining(data[currentCert], data[currentKey], now)
	staged := remaining(data[nextCert], data[nextKey], now) > 0
	since, _ := time.Parse(time.RFC3339, string(data[nextSince])) // without a time, it has waited long enough
	switch {
	case staged && (left <= 0 || (published && now.Sub(since) >= overlap)):
		// The previous CA stays trusted for the replicas that have not looked yet.
		return map[string][]byte{currentCert: data[nextCert], currentKey: data[nextKey], previousCert: data[currentCert]}, nil
	case staged || left > renewBefore:
		return data, nil
	}
	cert, key, err := certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{Host: hostName, MaxAge: lifetime})
	if left <= 0 {
		return map[string][]byte{currentCert: cert, currentKey: key}, err
	}
	data = maps.Clone(data)
	data[nextCert], data[nextKey], data[nextSince] = cert, key, []byte(now.UTC().Format(time.RFC3339))
	return data, err
}

// remaining returns how long a pair can still be served, which is zero if it is damaged.
func remaining(cert, key []byte, now time.Time) time.Duration {
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil || pair.Leaf.VerifyHostname(hostName) != nil {
		return 0
	}
	return pair.Leaf.NotAfter.Sub(now)
}

func bundle(data map[string][]byte) []byte {
	var authorities []byte
	for _, name := range []string{previousCert, currentCert, nextCert} {
		if chain, err := certutil.ParseCertsPEM(data[name]); err == nil {
			encoded, _ := certutil.EncodeCertificates(chain[len(chain)-1]) // it writes only to memory
			authorities = append(authorities, encoded...)
		}
	}
	return authorities
}

func (r *Rotator) serve(cert, key []byte) {
	r.mutex.Lock()
	changed, listeners := !bytes.Equal(cert, r.cert), slices.Clone(r.listeners)
	r.cert, r.key = cert, key
	r.mutex.Unlock()
	if changed {
		for _, listener := range listeners {
			listener.Enqueue()
		}
	}
}

func (r *Rotator) publish(ctx context.Context, service *apiregistrationv1.APIService, authorities []byte) error {
	if service == nil || bytes.Equal(service.Spec.CABundle, authorities) {
		return nil
	}
	// The resource version keeps a slow replica from putting an older bundle back.
	patch, err := json.Marshal(map[string]map[string]any{
		"metadata": {"resourceVersion": service.ResourceVersion},
		"spec":     {"caBundle": authorities, "insecureSkipTLSVerify": false},
	})
	if err != nil {
		return err
	}
	_, err = r.APIServices.Patch(ctx, apiServiceName, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
