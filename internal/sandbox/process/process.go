// Package process keeps the sandbox's child processes running.
package process

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	firstRestartDelay = 200 * time.Millisecond
	maxRestartDelay   = 5 * time.Second
)

// Spec describes a process.
type Spec struct {
	// Name names its files in logs/ and pids/.
	Name string
	// Command is the program and its arguments.
	Command []string
	// Env is added to the supervisor's own environment.
	Env []string
	// Grace is how long it may take to obey SIGTERM. A process that keeps no state needs none.
	Grace time.Duration
}

// Supervisor runs processes, and starts them again when they die.
type Supervisor struct {
	dir string
	log *slog.Logger

	mu       sync.Mutex
	children []*child // in the order in which they were first started
}

// child is one Spec over all its restarts.
type child struct {
	spec Spec
	// ending takes the signal with which to end the process for good.
	ending chan syscall.Signal
	ended  chan struct{}

	mu      sync.Mutex
	process *os.Process
	deaths  int
}

// NewSupervisor returns a Supervisor that writes to dir/logs and dir/pids.
func NewSupervisor(dir string, log *slog.Logger) (*Supervisor, error) {
	// A sandbox that was killed leaves numbers that may belong to someone else by now.
	err := os.RemoveAll(filepath.Join(dir, "pids"))
	err = errors.Join(err, os.MkdirAll(filepath.Join(dir, "pids"), 0o755), os.MkdirAll(filepath.Join(dir, "logs"), 0o755))
	return &Supervisor{dir: dir, log: log}, err
}

// Run starts a process and keeps it running. It may reuse the name of one that was stopped.
func (s *Supervisor) Run(spec Spec) error {
	c := &child{spec: spec, ending: make(chan syscall.Signal), ended: make(chan struct{})}
	s.mu.Lock()
	switch i := s.index(spec.Name); {
	case i < 0:
		s.children = append(s.children, c)
	case s.children[i].stopped():
		s.children[i] = c
	default:
		s.mu.Unlock()
		return fmt.Errorf("%s is already running", spec.Name)
	}
	s.mu.Unlock()

	started := make(chan error, 1)
	go s.keep(c, started)
	return <-started
}

func (s *Supervisor) keep(c *child, started chan<- error) {
	// The kernel's parent-death signal follows the thread that forked, so that thread has to stay.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(c.ended)

	cmd, err := s.spawn(c)
	started <- err
	for delay := firstRestartDelay; err == nil; delay = min(2*delay, maxRestartDelay) {
		born := time.Now()
		if !s.await(c, cmd) {
			return
		}
		if time.Since(born) > maxRestartDelay {
			delay = firstRestartDelay
		}
		select {
		case <-c.ending:
			return
		case <-time.After(delay):
		}
		if cmd, err = s.spawn(c); err != nil {
			s.log.Error("cannot restart", "component", c.spec.Name, "error", err)
		}
	}
}

func (s *Supervisor) spawn(c *child) (*exec.Cmd, error) {
	output, err := os.OpenFile(s.LogPath(c.spec.Name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }()

	cmd := exec.Command(c.spec.Command[0], c.spec.Command[1:]...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), c.spec.Env...)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = attributes()
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", c.spec.Name, err)
	}
	if err := os.WriteFile(s.pidPath(c.spec.Name), []byte(strconv.Itoa(cmd.Process.Pid)+"\n"), 0o644); err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.process = cmd.Process
	return cmd, nil
}

// await returns when the process has exited, and says whether it died without being told to.
func (s *Supervisor) await(c *child, cmd *exec.Cmd) (died bool) {
	defer func() { _ = os.Remove(s.pidPath(c.spec.Name)) }()
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	select {
	case <-exited:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.deaths++
		s.log.Warn("restarting", "component", c.spec.Name, "exit", cmd.ProcessState.String(), "log", s.LogPath(c.spec.Name))
		return true
	case signal := <-c.ending:
		// These fail only if the process has just exited, which is what they are for.
		_ = cmd.Process.Signal(signal)
		deadline := time.AfterFunc(c.spec.Grace, func() { _ = cmd.Process.Kill() })
		defer deadline.Stop()
		<-exited
		return false
	}
}

// Stop sends a signal that ends a process, kills it after its grace, and does not start it again.
func (s *Supervisor) Stop(name string, signal syscall.Signal) error {
	c, err := s.find(name)
	if err == nil {
		c.stop(signal)
	}
	return err
}

// StopAll stops every process, the last started first.
func (s *Supervisor) StopAll() {
	s.mu.Lock()
	children := slices.Clone(s.children)
	s.mu.Unlock()
	for _, c := range slices.Backward(children) {
		c.stop(syscall.SIGTERM)
	}
}

func (c *child) stop(signal syscall.Signal) {
	select {
	case c.ending <- signal:
		<-c.ended
	case <-c.ended:
	}
}

func (c *child) stopped() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// Signal sends a signal. If the process dies of it, it is started again.
func (s *Supervisor) Signal(name string, signal syscall.Signal) error {
	process, _, err := s.current(name)
	if err != nil {
		return err
	}
	return process.Signal(signal)
}

// PID returns the ID of the latest process of this name.
func (s *Supervisor) PID(name string) (int, error) {
	process, _, err := s.current(name)
	if err != nil {
		return 0, err
	}
	return process.Pid, nil
}

// Deaths counts the times that a process has died since Run.
func (s *Supervisor) Deaths(name string) int {
	_, deaths, _ := s.current(name)
	return deaths
}

func (s *Supervisor) current(name string) (*os.Process, int, error) {
	c, err := s.find(name)
	if err != nil {
		return nil, 0, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process == nil {
		return nil, 0, fmt.Errorf("%s has not started", name)
	}
	return c.process, c.deaths, nil
}

// Spec returns what a process was last run with.
func (s *Supervisor) Spec(name string) (Spec, error) {
	c, err := s.find(name)
	if err != nil {
		return Spec{}, err
	}
	spec := c.spec
	spec.Command = slices.Clone(spec.Command)
	return spec, nil
}

func (s *Supervisor) find(name string) (*child, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.index(name); i >= 0 {
		return s.children[i], nil
	}
	return nil, fmt.Errorf("there is no component %q", name)
}

func (s *Supervisor) index(name string) int {
	return slices.IndexFunc(s.children, func(c *child) bool { return c.spec.Name == name })
}

// LogPath is the file that contains the output of all processes of this name.
func (s *Supervisor) LogPath(name string) string {
	return filepath.Join(s.dir, "logs", name+".log")
}

// LogTail returns the last lines of a log, for an error message.
func (s *Supervisor) LogTail(name string, count int) string {
	content, err := os.ReadFile(s.LogPath(name))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

func (s *Supervisor) pidPath(name string) string {
	return filepath.Join(s.dir, "pids", name)
}
