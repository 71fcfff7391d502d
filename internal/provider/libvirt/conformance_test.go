package libvirt

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
	"github.com/remuda-io/remuda/test/libvirtd"
)

func TestConformance(t *testing.T) {
	shared := newLab(t, libvirtd.Options{})
	cloudtest.Run(t, cloudtest.Suite{
		Provider:    patientProvider{},
		Start:       func(t *testing.T) cloudtest.Backend { return lab{shared.For(t), t}.backend() },
		Shape:       cloud.Shape{CPUs: 1, MemoryBytes: 32 << 20, DiskBytes: 8 << 20, Architecture: "amd64"},
		CreateCalls: 17, ListCalls: 4,
		Lacks: map[string]string{"Quota": "libvirt has no quotas", "LoadBalancers": "libvirt has no load balancers", "SparseReplies": "its protocol has no optional fields"},
	})
}

// patientProvider ends the background calls of a List before that returns. One that came later would take a fault that
// the suite has meant for its own next call.
type patientProvider struct{ provider }

func (p patientProvider) Connect(ctx context.Context, account cloud.Account) (cloud.Cloud, error) {
	c, err := p.provider.Connect(ctx, account)
	if err != nil {
		return nil, err
	}
	return patientConnection{c.(*connection)}, nil
}

type patientConnection struct{ *connection }

func (c patientConnection) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	instances, err := c.connection.List(ctx, filter)
	for _, h := range c.hypervisors {
		h.probing.Lock()
		defer h.probing.Unlock()
	}
	return instances, err
}

func (l lab) backend() cloudtest.Backend {
	l.wipe()
	const further = "dataDisks: [{name: data, size: 1Mi}]"
	certificate, key, err := certutil.GenerateSelfSignedCertKey("stranger", nil, nil)
	l.must(err)
	backend := cloudtest.Backend{
		Account:     l.account(),
		Config:      providertest.Config(l.t, config(further)),
		BadConfig:   providertest.Config(l.t, strings.Replace(config(further), "base.qcow2", "missing.qcow2", 1)),
		WrongSecret: map[string][]byte{"tls.crt": certificate, "tls.key": key},
		Secrets:     []string{strings.Split(string(l.ClientKey), "\n")[1]},
		Environment: map[string]string{"LIBVIRT_DEFAULT_URI": l.SocketURI()},
		Advance:     func(time.Duration) { l.leaseAll() },
		Instances:   l.instances, SideResources: l.leftovers,
		UserData: func(id string) []byte { return l.seedFile(id, "USER-DATA") },
		Reboots:  l.resets(),
		Plant: func(name string) string {
			return l.plant(name, "", disk(l.addImage("planted.img", "raw"), "vda", ""))
		},
		Clone: func(id string) string {
			original := l.definition(id)
			return l.plant(original.Name+"-copy", "<metadata>"+original.Metadata.XML+"</metadata>", "")
		},
		Stop: l.stop, Destroy: l.undefine,
		ExpireLogins: func() { l.Kill(); l.Resume() },
	}
	backend.SetFull = func(full bool) {
		// The pool's folder becomes a small file system, which has the base volume too.
		if !full {
			l.inDaemon("umount", l.PoolDir)
			return
		}
		l.inDaemon("sh", "-c", `cd "$0" && mount -t tmpfs -o size=16m none "$0" && cp base.qcow2 "$0"`, l.PoolDir)
	}
	return backend
}

func (l lab) inDaemon(command ...string) {
	l.run("nsenter", append([]string{"--mount=" + l.MountNamespace}, command...)...)
}

// wipe removes what an earlier case has left.
func (l lab) wipe() {
	for _, id := range l.instances() {
		l.undefine(id)
	}
	for _, name := range l.leftovers() {
		l.must(os.Remove(filepath.Join(l.PoolDir, name)))
	}
}

func (l lab) leaseAll() {
	var leases []lease
	for i, id := range l.instances() {
		for _, card := range l.definition(id).Devices.Interfaces {
			leases = append(leases, lease{fmt.Sprintf("192.0.2.%d", 100+i), card.MAC.Address, time.Now().Add(time.Hour).Unix()})
		}
	}
	l.setLeases(leases...)
}
