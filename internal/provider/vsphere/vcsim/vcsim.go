// Package vcsim runs govmomi's vCenter simulator in process, for the sandbox, tests and benchmarks.
package vcsim

import (
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	// These add the REST API's sessions, tags and cluster modules, and storage policies, to the simulator.
	_ "github.com/vmware/govmomi/pbm/simulator"
	_ "github.com/vmware/govmomi/vapi/cluster/simulator"
	_ "github.com/vmware/govmomi/vapi/simulator"
)

// The inventory, and the default credential.
const (
	Datacenter = "DC0"
	Cluster    = "DC0_C0"
	Datastore  = "LocalDS_0"
	Network    = "VM Network"
	Template   = "ubuntu-template"

	Username = "remuda"
	Password = "vcsim-only-4m8x2w"
)

// adminAgent marks the session of the Admin.
const adminAgent = "vcsim-admin"

// Options configure a Server. The zero value is a simulator on a free port that forgets its VMs.
type Options struct {
	// Port is the port on 127.0.0.1.
	Port int
	// Dir, if set, keeps each VM's name, UUIDs, size, settings, power state and addresses for the next start.
	Dir string
	// Username and Password replace the default credential.
	Username, Password string
	// CallDelay is added to each call, and CloneDelay to each clone task.
	CallDelay, CloneDelay time.Duration
	// PageSize is the most objects on a page of a view. Zero is no limit.
	PageSize int32
}

// Server is a running simulator.
type Server struct {
	// URL is the endpoint, and CABundle the PEM certificate to trust for it, which is the same at each start.
	URL, CABundle      string
	Username, Password string
	// Admin is a client whose calls are neither counted nor delayed.
	Admin *vim25.Client

	model    *simulator.Model
	listener *httptest.Server
	// own is the listener at which parts of the simulator call each other. It takes no middleware.
	own      *simulator.Server
	calls    *counter
	cloner   *cloner
	store    *store
	template *object.VirtualMachine
	folder   *object.Folder
	pool     *object.ResourcePool
	closing  sync.Once
}

// Start starts a simulator. The context covers only the start.
func Start(ctx context.Context, options Options) (*Server, error) {
	model := simulator.VPX()
	model.Host, model.Machine = 0, 1
	if err := model.Create(); err != nil {
		return nil, fmt.Errorf("creating the simulator's inventory: %w", err)
	}
	s := &Server{Username: cmp.Or(options.Username, Username), Password: cmp.Or(options.Password, Password), model: model}
	if err := s.start(ctx, options); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the vCenter simulator: %w", err), s.Close())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, options Options) error {
	service := s.model.Service
	service.RegisterEndpoints = true
	service.Listen = &url.URL{Host: "127.0.0.1:0", User: url.UserPassword(s.Username, s.Password)}
	s.own = service.NewServer()

	if err := s.furnish(ctx); err != nil {
		return err
	}
	if options.Dir != "" {
		if err := s.restore(ctx, options.Dir); err != nil {
			return err
		}
	}
	s.cloner = installCloner(service.Context.Map, options)

	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(options.Port)))
	if err != nil {
		return err
	}
	s.calls = &counter{next: service.ServeMux, delay: options.CallDelay, counts: map[string]int{}}
	s.listener = &httptest.Server{Listener: socket, Config: &http.Server{Handler: s.calls, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}}
	s.listener.StartTLS()
	s.URL = s.listener.URL
	s.CABundle = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.listener.Certificate().Raw}))
	return nil
}

// furnish logs the Admin in, and turns the model's one VM into the template.
func (s *Server) furnish(ctx context.Context) (err error) {
	transport := soap.NewClient(&url.URL{Scheme: "https", Host: "127.0.0.1", Path: vim25.Path}, false)
	transport.Transport = inProcess{s.model.Service.ServeMux}
	transport.UserAgent = adminAgent
	if s.Admin, err = vim25.NewClient(ctx, transport); err != nil {
		return err
	}
	if err := session.NewManager(s.Admin).Login(ctx, url.UserPassword(s.Username, s.Password)); err != nil {
		return err
	}
	finder := find.NewFinder(s.Admin)
	if s.folder, err = finder.Folder(ctx, "/"+Datacenter+"/vm"); err != nil {
		return err
	}
	if s.pool, err = finder.ResourcePool(ctx, "/"+Datacenter+"/host/"+Cluster+"/Resources"); err != nil {
		return err
	}
	if s.template, err = finder.VirtualMachine(ctx, "/"+Datacenter+"/vm/*"); err != nil {
		return err
	}
	if err := s.Await(s.template.PowerOff(ctx)); err != nil {
		return err
	}
	if err := s.Await(s.template.Reconfigure(ctx, types.VirtualMachineConfigSpec{NumCPUs: 2, MemoryMB: 4096})); err != nil {
		return err
	}
	if err := s.Await(s.template.Rename(ctx, Template)); err != nil {
		return err
	}
	if err := s.Await(s.template.CreateSnapshot(ctx, "base", "", false, false)); err != nil {
		return err
	}
	return s.template.MarkAsTemplate(ctx)
}

// Await waits for a task that the Admin started. It uses no property collector, whose watches can
// deadlock the simulator.
func (s *Server) Await(task *object.Task, err error) error {
	if err != nil {
		return err
	}
	if info := outcome(s.context(), task.Reference()); info.Error != nil {
		return soap.WrapVimFault(info.Error.Fault)
	}
	return nil
}

func outcome(ctx *simulator.Context, ref types.ManagedObjectReference) (info types.TaskInfo) {
	task := ctx.Map.Get(ref).(*simulator.Task)
	// The simulator has no signal for this, and its own Wait sleeps ten times as long.
	for ; ; time.Sleep(time.Millisecond) {
		ctx.WithLock(task, func() { info = task.Info })
		if info.State == types.TaskInfoStateSuccess || info.State == types.TaskInfoStateError {
			return info
		}
	}
}

// Settle waits until no task is running.
func (s *Server) Settle() {
	ctx := s.context()
	for _, object := range ctx.Map.AllReference("Task") {
		outcome(ctx, object.Reference())
	}
}

// Transport carries calls to the simulator without a socket. They are counted and delayed like those to URL.
func (s *Server) Transport() http.RoundTripper { return inProcess{s.calls} }

// context returns a new owner of the simulator's locks, which are re-entrant for each owner.
func (s *Server) context() *simulator.Context { return s.model.Service.Context.For(vim25.Path) }

// Calls returns how often each method has been called through URL. A REST call is "<verb> <path>".
func (s *Server) Calls() map[string]int { return s.calls.snapshot() }

// Close stops the simulator. Clones that are still being delayed are lost.
func (s *Server) Close() (err error) {
	s.closing.Do(func() {
		if s.listener != nil {
			s.listener.CloseClientConnections()
			s.listener.Close()
		}
		if s.cloner != nil {
			s.cloner.close()
		}
		if s.store != nil {
			err = s.store.close()
		}
		s.own.Close()
		s.model.Remove()
	})
	return err
}

// inProcess is a transport that needs no socket.
type inProcess struct{ handler http.Handler }

func (p inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	served := request.Clone(request.Context())
	served.Body = cmp.Or[io.ReadCloser](request.Body, http.NoBody)
	recorder := httptest.NewRecorder()
	p.handler.ServeHTTP(recorder, served)
	return recorder.Result(), nil
}
