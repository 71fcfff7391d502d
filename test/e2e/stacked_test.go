package e2e

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

// The points of a simulated kubelet's join at which a test can stop it.
const (
	atBoot    = "boot"
	atLearner = "learner"
	atVoter   = "voter"
)

// neverStartsImage announces its etcd member, and never starts it.
const neverStartsImage = "never-starts"

// stacked does on simulated instances what kubeadm does on real ones. Each runs a real etcd member, which
// joins as a learner. etcd's own checks of a reconfiguration are off, so only Remuda keeps the quorum.
type stacked struct {
	*harness.Fixture
	account harness.Account
	dir     string
	pki     map[string][]byte
	tls     *tls.Config
	running sync.WaitGroup

	mu      sync.Mutex
	members map[string]*stackedMember // by instance name
	gates   map[string]chan struct{}
}

type stackedMember struct {
	name         string
	files        map[string][]byte
	peer, client url.URL
	id           uint64
	// etcd and kv are nil while it is down. stopped is closed once its data is free again.
	etcd    *embed.Etcd
	kv      *clientv3.Client
	stopped chan struct{}
}

// newStacked gives the members their addresses through the account, if it is a simulated one.
func newStacked(f *harness.Fixture, account harness.Account) *stacked {
	s := &stacked{Fixture: f, account: account, dir: f.T.TempDir(), pki: map[string][]byte{}, members: map[string]*stackedMember{}, gates: map[string]chan struct{}{}}
	s.makePKI()
	lifetime, end := context.WithCancel(f.Ctx)
	f.T.Cleanup(func() {
		end()
		s.running.Wait()
	})
	f.Guests.OnBoot(func(power context.Context, m *v1beta1.Machine, files map[string][]byte) error {
		if m.Namespace != f.Namespace {
			return nil
		}
		ctx, cancel := context.WithCancel(power)
		context.AfterFunc(lifetime, cancel)
		err := s.boot(ctx, m, files)
		if err != nil && ctx.Err() == nil {
			f.T.Errorf("booting %s: %v", m.Name, err)
		}
		return err
	})
	return s
}

func (s *stacked) makePKI() {
	for _, name := range []string{"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key"} {
		content, err := os.ReadFile(s.Sandbox.Path("pki", name))
		s.Must(err)
		s.pki[name] = content
	}
	newKey := func() (*ecdsa.PrivateKey, []byte) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		s.Must(err)
		encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
		s.Must(err)
		return key, encoded
	}
	accountKey, accountPEM := newKey()
	public, err := x509.MarshalPKIXPublicKey(accountKey.Public())
	s.Must(err)
	s.pki["sa.key"], s.pki["sa.pub"] = accountPEM, pem.EncodeToMemory(&pem.Block{Type: keyutil.PublicKeyBlockType, Bytes: public})

	caKey, caPEM := newKey()
	ca, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "etcd-ca", NotBefore: time.Now().Add(-time.Hour)}, caKey)
	s.Must(err)
	s.pki["etcd-ca.key"], s.pki["etcd-ca.crt"] = caPEM, pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: ca.Raw})
	key, keyPEM := newKey()
	server, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, ca, key.Public(), caKey)
	s.Must(err)
	for name, content := range map[string][]byte{
		"ca.crt": s.pki["etcd-ca.crt"], "server.key": keyPEM, "server.crt": pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: server}),
	} {
		s.Must(os.WriteFile(filepath.Join(s.dir, name), content, 0o600))
	}
	s.tls = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{{Certificate: [][]byte{server}, PrivateKey: key}}}
	s.tls.RootCAs.AddCert(ca)
}

// stopAt stops the simulated kubelets that reach a point, until release is called.
func (s *stacked) stopAt(point string) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	gate := make(chan struct{})
	s.gates[point] = gate
	return func() { close(gate) }
}

func (s *stacked) pass(ctx context.Context, point string) {
	s.mu.Lock()
	gate := s.gates[point]
	s.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
		}
	}
}

func insist(ctx context.Context, attempt func(context.Context) error) error {
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		return attempt(ctx) == nil, nil
	})
}

func (s *stacked) boot(ctx context.Context, m *v1beta1.Machine, files map[string][]byte) error {
	s.mu.Lock()
	member, count := s.members[m.Spec.InstanceName], len(s.members)
	rebooted := member != nil
	if !rebooted {
		// Each simulated kubelet has an address of its own, since that is all by which a member is known before it starts.
		member = &stackedMember{name: m.Spec.InstanceName, files: files,
			peer:   url.URL{Scheme: "http", Host: fmt.Sprintf("127.0.7.%d:%d", count+1, testenv.FreePort(s.T))},
			client: url.URL{Scheme: "https", Host: fmt.Sprintf("127.0.0.1:%d", testenv.FreePort(s.T))},
		}
		s.members[member.name] = member
	}
	stopped := member.stopped
	s.mu.Unlock()
	if rebooted {
		<-stopped
		return s.start(ctx, member, "")
	}

	instance, err := s.giveAddress(ctx, member)
	if err != nil {
		return err
	}
	s.pass(ctx, atBoot)
	if count == 0 {
		err = s.start(ctx, member, "")
	} else {
		err = s.join(ctx, member, instance.Image == neverStartsImage)
	}
	if err == nil {
		s.running.Go(func() {
			_ = insist(ctx, func(attempt context.Context) error { return s.register(ctx, attempt, member) })
		})
	}
	return err
}

func (s *stacked) giveAddress(ctx context.Context, member *stackedMember) (instance simulated.Instance, err error) {
	if s.account.Cloud == nil {
		return instance, nil
	}
	if instance, err = s.instance(member.name); err == nil {
		err = s.account.Cloud.SetAddresses(ctx, instance.ID, []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: member.peer.Hostname()}})
	}
	return instance, err
}

func (s *stacked) join(ctx context.Context, member *stackedMember, neverStarts bool) error {
	var peers string
	var id uint64
	if err := insist(ctx, func(ctx context.Context) error {
		return s.withVoter(func(client *clientv3.Client) error {
			// An earlier attempt may have worked, and lost its reply.
			_, _ = client.MemberAddAsLearner(ctx, []string{member.peer.String()})
			list, err := client.MemberList(ctx)
			if err != nil {
				return err
			}
			peers = member.name + "=" + member.peer.String()
			for _, listed := range list.Members {
				if listed.PeerURLs[0] == member.peer.String() {
					id = listed.ID
				} else {
					peers += fmt.Sprintf(",%x=%s", listed.ID, listed.PeerURLs[0])
				}
			}
			if id == 0 {
				return errors.New("etcd rejects the learner")
			}
			return nil
		})
	}); err != nil {
		return err
	}
	if neverStarts {
		<-ctx.Done()
		return ctx.Err()
	}
	s.pass(ctx, atLearner)
	if err := s.start(ctx, member, peers); err != nil {
		return err
	}
	return insist(ctx, func(ctx context.Context) error {
		if slices.Contains(s.view().voters, member.name) {
			return nil
		}
		return s.withVoter(func(client *clientv3.Client) error {
			_, err := client.MemberPromote(ctx, id)
			return err
		})
	})
}

// surviveRemoval keeps the test alive when etcd panics, as it does if a member is asked for its status between its
// removal and its end. On a real machine that would end only the member.
func surviveRemoval(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("etcd panicked: %v", cause)
		}
	}()
	return handle(ctx, request)
}

// start runs a member until the power goes, which it does without warning.
func (s *stacked) start(ctx context.Context, member *stackedMember, peers string) error {
	config := embed.NewConfig()
	config.Name, config.Dir = member.name, filepath.Join(s.dir, member.name)
	config.ListenPeerUrls, config.AdvertisePeerUrls = []url.URL{member.peer}, []url.URL{member.peer}
	config.ListenClientUrls, config.AdvertiseClientUrls = []url.URL{member.client}, []url.URL{member.client}
	if config.InitialCluster = config.InitialClusterFromName(member.name); peers != "" {
		config.InitialCluster, config.ClusterState = peers, embed.ClusterStateFlagExisting
	}
	serving := &config.ClientTLSInfo
	serving.CertFile, serving.KeyFile, serving.TrustedCAFile = filepath.Join(s.dir, "server.crt"), filepath.Join(s.dir, "server.key"), filepath.Join(s.dir, "ca.crt")
	serving.ClientCertAuth, config.StrictReconfigCheck, config.UnsafeNoFsync, config.EnableGRPCGateway = true, false, true, false
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.GRPCAdditionalServerOptions = []grpc.ServerOption{grpc.UnaryInterceptor(surviveRemoval)}

	var server *embed.Etcd
	// The others may not all have heard of a new member yet.
	if err := insist(ctx, func(context.Context) (err error) {
		server, err = embed.StartEtcd(config)
		return err
	}); err != nil {
		return err
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{member.client.String()}, TLS: s.tls, Logger: zap.NewNop()})
	if err != nil {
		server.Close()
		return err
	}
	stopped := make(chan struct{})
	s.mu.Lock()
	member.etcd, member.kv, member.id, member.stopped = server, client, uint64(server.Server.MemberID()), stopped
	s.mu.Unlock()
	s.running.Go(func() {
		defer close(stopped)
		select {
		case <-ctx.Done():
		case <-server.Server.StopNotify():
		}
		s.mu.Lock()
		member.etcd, member.kv = nil, nil
		s.mu.Unlock()
		_ = client.Close()
		server.Server.HardStop()
		server.Close()
	})
	return nil
}

// register marks the simulated kubelet's Node, once it has one, and mirrors its static pods.
func (s *stacked) register(power, ctx context.Context, member *stackedMember) error {
	mark := []byte(`{"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}`)
	if _, err := s.Kube.CoreV1().Nodes().Patch(ctx, member.name, types.MergePatchType, mark, metav1.PatchOptions{}); err != nil {
		return err
	}
	for _, component := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: member.name, Containers: []corev1.Container{{Name: component, Image: component}}}}
		pod.Name, pod.Labels = component+"-"+member.name, map[string]string{"tier": "control-plane", "component": component}
		pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "static"}
		if component == "etcd" {
			pod.Annotations["kubeadm.kubernetes.io/etcd.advertise-client-urls"] = member.client.String()
		} else {
			s.pass(power, atVoter)
		}
		if _, err := s.Kube.CoreV1().Pods(metav1.NamespaceSystem).Create(ctx, pod, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

func (s *stacked) instance(name string) (simulated.Instance, error) {
	instances, err := s.account.Cloud.Instances(s.Ctx)
	if i := slices.IndexFunc(instances, func(instance simulated.Instance) bool { return instance.Name == name }); i >= 0 {
		return instances[i], nil
	}
	return simulated.Instance{}, errors.Join(errors.New("there is no instance "+name), err)
}

// etcdView is the membership as the members have it in memory, which takes no quorum to read.
type etcdView struct {
	voters, up []string
	learners   int
	leader     string
}

func (s *stacked) view() (view etcdView) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var servers []*embed.Etcd
	byID := map[uint64]*stackedMember{}
	for _, member := range s.members {
		if byID[member.id] = member; member.etcd != nil {
			servers = append(servers, member.etcd)
		}
	}
	if len(servers) == 0 {
		return view
	}
	ahead := slices.MaxFunc(servers, func(a, b *embed.Etcd) int { return cmp.Compare(a.Server.AppliedIndex(), b.Server.AppliedIndex()) }).Server
	for _, listed := range ahead.Cluster().Members() {
		switch member := byID[uint64(listed.ID)]; {
		case slices.ContainsFunc(servers, func(other *embed.Etcd) bool { return other.Server.IsIDRemoved(uint64(listed.ID)) }):
		case listed.IsLearner || member == nil:
			view.learners++
		default:
			if view.voters = append(view.voters, member.name); member.etcd != nil {
				view.up = append(view.up, member.name)
			}
		}
	}
	if leader := byID[ahead.Lead()]; leader != nil && ahead.Lead() != 0 {
		view.leader = leader.name
	}
	return view
}

func (s *stacked) member(name string) stackedMember {
	s.mu.Lock()
	defer s.mu.Unlock()
	if member := s.members[name]; member != nil {
		return *member
	}
	return stackedMember{}
}

// withVoter calls do with a client of any voter that is up, as a load balancer would.
func (s *stacked) withVoter(do func(*clientv3.Client) error) error {
	if up := s.view().up; len(up) > 0 {
		if client := s.member(up[utilrand.Intn(len(up))]).kv; client != nil {
			return do(client)
		}
	}
	return errors.New("no voter is up")
}
