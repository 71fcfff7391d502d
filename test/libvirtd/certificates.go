package libvirtd

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// issueCertificates sets the CA and the client's pair, and returns the server's.
func (d *Daemon) issueCertificates() (certificate, key []byte) {
	newKey := func() *ecdsa.PrivateKey {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		d.must(err)
		return key
	}
	signer := newKey()
	ca, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "libvirtd-ca", NotBefore: time.Now().Add(-time.Hour)}, signer)
	d.must(err)
	d.CA, err = certutil.EncodeCertificates(ca)
	d.must(err)

	issue := func(name string, use x509.ExtKeyUsage, addresses ...net.IP) (certificate, key []byte) {
		private := newKey()
		raw, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, IPAddresses: addresses, NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
			KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment, ExtKeyUsage: []x509.ExtKeyUsage{use},
		}, ca, private.Public(), signer)
		d.must(err)
		certificate, err = certutil.EncodeCertificates(&x509.Certificate{Raw: raw})
		d.must(err)
		key, err = keyutil.MarshalPrivateKeyToPEM(private)
		d.must(err)
		return certificate, key
	}
	d.ClientCertificate, d.ClientKey = issue("remuda", x509.ExtKeyUsageClientAuth)
	return issue("libvirtd", x509.ExtKeyUsageServerAuth, net.ParseIP(d.Gateway))
}
