package host

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/remuda-io/remuda/test/harness"
)

// gateway is the test's own address, as its hosts see it.
const gateway = "192.0.2.1"

// computer is a container with its own copy of the Debian system, and its own network namespace.
type computer struct {
	f                   *harness.Fixture
	root, address, link string
	// nspawn is the process of systemd-nspawn.
	nspawn int
}

func run(f *harness.Fixture, program string, args ...string) string {
	f.T.Helper()
	output, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		f.T.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}

// newComputer prepares a computer that has an address, and is off.
func newComputer(f *harness.Fixture, address string) *computer {
	c := &computer{f: f, root: filepath.Join(f.T.TempDir(), "root"), address: address, link: "v" + f.Namespace[len(f.Namespace)-5:]}
	run(f, "cp", "-a", "--reflink=auto", filepath.Join(os.Getenv(systemVariable), "root"), c.root)

	run(f, "ip", "netns", "add", c.link)
	f.T.Cleanup(func() {
		run(f, "ip", "link", "delete", c.link)
		run(f, "ip", "netns", "delete", c.link)
	})
	for _, command := range []string{
		"link add LINK type veth peer name eth0 netns LINK", "link set LINK up", "route add " + address + " dev LINK",
		"-n LINK link set lo up", "-n LINK link set eth0 up", "-n LINK address add " + address + "/32 dev eth0",
		"-n LINK route add " + gateway + " dev eth0", "-n LINK route add default via " + gateway,
	} {
		run(f, "ip", strings.Fields(strings.ReplaceAll(command, "LINK", c.link))...)
	}
	c.write("/etc/hosts", "127.0.0.1 localhost\n"+gateway+" kubernetes\n")
	c.write("/etc/resolv.conf", "")
	c.write("/etc/cloud/cloud.cfg.d/99-test.cfg", "datasource_list: [NoCloud]\nnetwork: {config: disabled}\n")
	c.write("/etc/tmpfiles.d/kmsg.conf", "L+ /dev/kmsg - - - - /dev/null\n")
	return c
}

func (c *computer) write(path, content string) {
	c.f.T.Helper()
	c.f.Must(os.MkdirAll(filepath.Dir(c.root+path), 0o755))
	c.f.Must(os.WriteFile(c.root+path, []byte(content), 0o644))
}

// read returns "" for a file that does not exist.
func (c *computer) read(path string) string {
	content, _ := os.ReadFile(c.root + path)
	return string(content)
}

// seed gives cloud-init its user data.
func (c *computer) seed(userData []byte) {
	c.write("/var/lib/cloud/seed/nocloud/meta-data", "instance-id: test\n")
	c.write("/var/lib/cloud/seed/nocloud/user-data", string(userData))
}

// controlGroups gives the computer a group of its own, below the test's, in each hierarchy in which systemd
// tracks processes. In one group, the computers' systemds would take each other's services for their own.
func (c *computer) controlGroups() (groups []string) {
	for line := range strings.Lines(string(contentOf(c.f, "/proc/self/cgroup"))) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		for _, mount := range map[string][]string{"name=systemd": {"systemd"}, "": {"unified", "."}}[fields[1]] {
			parent := filepath.Join("/sys/fs/cgroup", mount, fields[2])
			if _, err := os.Stat(filepath.Join(parent, "cgroup.procs")); err == nil {
				group := filepath.Join(parent, "remuda-"+c.link)
				c.f.Must(os.Mkdir(group, 0o755))
				c.f.T.Cleanup(func() {
					c.f.Eventually("the last processes to leave "+group, func() error { return exec.Command("find", group, "-depth", "-type", "d", "-delete").Run() })
				})
				groups = append(groups, group)
			}
		}
	}
	return groups
}

// run runs a shell command in the computer, as an administrator at its console would.
func (c *computer) run(command string) {
	c.f.T.Helper()
	// The only child of systemd-nspawn is the computer's first process.
	first := strings.TrimSpace(string(contentOf(c.f, fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", c.nspawn))))
	run(c.f, "nsenter", "--all", "--target", first, "bash", "-c", command)
}

// powerOn boots the computer, which runs until the test ends.
func (c *computer) powerOn() {
	args := []string{"--boot", "--quiet", "--register=no", "--keep-unit", "--console=passive", "--resolv-conf=off", "--link-journal=no",
		"--machine=" + c.link, "--directory=" + c.root, "--network-namespace-path=/run/netns/" + c.link}
	// A container cannot set these, and the kubelet insists on them. What is bound below /proc comes from inside.
	for setting, value := range map[string]string{"vm/overcommit_memory": "1", "kernel/panic": "10", "kernel/panic_on_oops": "1"} {
		c.write("/srv/sysctl/"+setting, value+"\n")
		args = append(args, fmt.Sprintf("--bind=/srv/sysctl/%[1]s:/proc/sys/%[1]s", setting))
	}
	ctx, powerOff := context.WithCancel(context.Background())
	const start = `for group in $GROUPS_TO_JOIN; do echo $$ >"$group/cgroup.procs"; done; exec systemd-nspawn "$@"`
	nspawn, console := exec.CommandContext(ctx, "sh", append([]string{"-ec", start, "sh"}, args...)...), &harness.Output{}
	nspawn.Env = append(os.Environ(), "GROUPS_TO_JOIN="+strings.Join(c.controlGroups(), " "))
	nspawn.Stdout, nspawn.Stderr, nspawn.WaitDelay = console, console, 20*time.Second
	nspawn.Cancel = func() error { return nspawn.Process.Signal(syscall.SIGTERM) }
	c.f.T.Cleanup(powerOff)
	c.f.Must(nspawn.Start())
	c.nspawn = nspawn.Process.Pid
	off := make(chan struct{})
	go func() {
		_ = nspawn.Wait() // it ends only by a signal, or with a reason on its console
		close(off)
	}()
	c.f.T.Cleanup(func() {
		powerOff()
		<-off
		if c.f.T.Failed() {
			journal, _ := exec.Command("journalctl", "--directory="+c.root+"/var/log/journal", "--lines=120", "--no-pager").CombinedOutput()
			c.f.T.Logf("systemd-nspawn:\n%s\nthe host's journal:\n%s", console, journal)
		}
	})
	c.f.Eventually("sshd", func() error {
		select {
		case <-off:
			c.f.T.Fatal("the computer has stopped")
		default:
		}
		return c.dial("22")
	})
}

func (c *computer) dial(port string) error {
	conn, err := net.Dial("tcp", net.JoinHostPort(c.address, port))
	if err != nil {
		return err
	}
	return conn.Close()
}
