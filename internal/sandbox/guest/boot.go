package guest

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/keyutil"

	"github.com/remuda-io/remuda/internal/node/bootstrap"
	"github.com/remuda-io/remuda/internal/node/bootstrap/userdata"
)

const (
	heartbeatInterval = 7 * time.Second
	retryInterval     = time.Second
)

// guest is the simulated kubelet, for one boot of one instance.
type guest struct {
	*Guests
	instance    Instance
	args        userdata.KubeletArgs
	allocatable corev1.ResourceList
	log         *slog.Logger
	woken       chan struct{}

	// client has the Node's own identity, so the Node authorizer and NodeRestriction judge every write.
	client  kubernetes.Interface
	nodeUID types.UID
	version string
	lease   *coordinationv1.Lease
}

func (g *Guests) boot(ctx context.Context, cloud Cloud, instance Instance) {
	guest := &guest{Guests: g, instance: instance, log: g.log.With("instance", instance.Name), woken: make(chan struct{}, 1)}
	var userData []byte
	if !guest.retry(ctx, "reading user data", func(ctx context.Context) (err error) {
		userData, err = cloud.UserData(ctx, instance)
		return err
	}) {
		return
	}
	if err := guest.configure(ctx, userData); err != nil {
		guest.log.Warn("will not join", "error", err)
		return
	}
	if !guest.retry(ctx, "getting a client certificate", guest.authenticate) || !guest.retry(ctx, "registering", guest.register) {
		return
	}
	guest.log.Info("joined")

	var serving sync.WaitGroup
	defer serving.Wait()
	serving.Go(func() { guest.retry(ctx, "getting a serving certificate", guest.requestServingCertificate) })
	defer g.attach(guest)()
	guest.serve(ctx)
	guest.log.Info("stopped")
}

func (g *guest) configure(ctx context.Context, userData []byte) error {
	files, err := userdata.Files(userData)
	if err != nil {
		return err
	}
	if stage := userdata.ReadFirstStage(files); stage.Fetches && !g.retry(ctx, "fetching its files", func(ctx context.Context) error {
		fetched, err := g.fetch(ctx, stage)
		maps.Copy(files, fetched)
		return err
	}) {
		return ctx.Err()
	}
	if err := g.runHooks(ctx, g.instance, files); err != nil {
		return err
	}
	if g.args, err = userdata.Kubelet(files); err != nil {
		return err
	}
	g.version = kubeletVersion(files)
	g.allocatable, err = bootstrap.AllocatableUnder(files[userdata.KubeletConfigPath], g.instance.Capacity)
	return err
}

// fetch keeps the files on the disk, since they are served only until the machine has joined.
func (g *guest) fetch(ctx context.Context, stage userdata.FirstStage) (files map[string][]byte, err error) {
	path := g.diskPath("files.json")
	if kept, err := os.ReadFile(path); err == nil && json.Unmarshal(kept, &files) == nil {
		return files, nil
	}
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	client, err := g.connectAsTold(ctx, stage.Config)
	if err != nil {
		return nil, err
	}
	if files, err = stage.Fetch(ctx, client); err != nil {
		return nil, err
	}
	kept, err := json.Marshal(files)
	if err != nil {
		return nil, err
	}
	return files, keyutil.WriteKey(path, kept)
}

// retry repeats a step until it works, and returns false if the power goes first.
func (g *guest) retry(ctx context.Context, what string, step func(context.Context) error) bool {
	for delay := retryInterval / 4; ; delay = min(2*delay, heartbeatInterval) {
		err := step(ctx)
		if err == nil || ctx.Err() != nil {
			return ctx.Err() == nil
		}
		g.log.Warn(what, "error", err)
		select {
		case <-ctx.Done():
			return false
		case <-time.After(delay):
		}
	}
}

// serve is the kubelet's main loop.
func (g *guest) serve(ctx context.Context) {
	var lastBeat time.Time
	for {
		next := heartbeatInterval
		if silent, ready := g.health(g.args.NodeName); !silent {
			var err error
			if time.Since(lastBeat) >= heartbeatInterval {
				if err = g.heartbeat(ctx); err == nil {
					lastBeat = time.Now()
				}
			}
			if err == nil {
				err = g.reportNode(ctx, ready)
			}
			if err == nil {
				err = g.runPods(ctx)
			}
			next = time.Until(lastBeat.Add(heartbeatInterval))
			if err != nil && ctx.Err() == nil {
				g.log.Warn("reporting", "error", err)
				next = retryInterval
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-g.woken:
		case <-time.After(next):
		}
	}
}
