package harness

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/remuda-io/remuda/internal/sandbox"
)

// Stop ends a component with SIGKILL, and leaves it down until Start or the end of the test.
// Like Kill, it is for Serial and Private tests.
func (f *Fixture) Stop(component string) {
	f.T.Helper()
	f.Must(f.Sandbox.Processes.Stop(component, syscall.SIGKILL))
	f.T.Cleanup(func() {
		if _, err := os.Stat(f.Sandbox.Path("pids", component)); err != nil && f.Sandbox == shared.sandbox {
			f.Start(component)
		}
	})
}

// Start starts a stopped component and waits until it serves.
func (f *Fixture) Start(component string) {
	f.T.Helper()
	spec, err := f.Sandbox.Processes.Spec(component)
	f.Must(err)
	if component == sandbox.ControllerManager && len(f.Sandbox.Replicas(component)) == 1 {
		f.Must(f.Sandbox.ReleaseLeadership(f.Ctx))
	}
	f.Must(f.Sandbox.Processes.Run(spec))
	f.Must(f.Sandbox.WaitReady(f.Ctx, component))
}

// Kill ends a component with SIGKILL, and waits until its successor serves.
func (f *Fixture) Kill(component string) {
	f.T.Helper()
	f.Stop(component)
	f.Start(component)
}

// Log returns what a component has logged since the test began.
func (f *Fixture) Log(component string) string {
	return readLog(f.Sandbox, component)[f.logOffsets[component]:]
}

var errorLine = regexp.MustCompile(`(?m)^(?:[EF]\d{4} .*|.*"level":"(?:error|fatal|panic)".*)$`)

// hangup matches the places where the server's library reports a reply for which nobody waits any longer.
// The aggregator hangs up all day: it sends five probes at once, and takes the first answer.
var hangup = regexp.MustCompile(`^E[^]]* (writers|status|timeout|wrap|finisher)\.go:\d+\] .*(?i:timeout|stream closed|client disconnected|body closed by handler)`)

// LogErrors returns the errors that Remuda's servers have logged since the test began.
func (f *Fixture) LogErrors() []string {
	server := slices.DeleteFunc(errorLine.FindAllString(f.Log(sandbox.APIServer), -1), hangup.MatchString)
	return append(server, errorLine.FindAllString(f.Log(sandbox.ControllerManager), -1)...)
}

// panickingAccounts contains the names that ExpectPanics was given.
var panickingAccounts sync.Map

// ExpectPanics lets the provider of one account panic. Any other panic still fails the run.
func (f *Fixture) ExpectPanics(account string) { panickingAccounts.Store(account, true) }

var providerPanic = regexp.MustCompile(`"Observed a panic" .* account="([^"]+)" operation=`)

func expectedPanic(line string) bool {
	match := providerPanic.FindStringSubmatch(line)
	if match == nil {
		return false
	}
	_, expected := panickingAccounts.Load(match[1])
	return expected
}

// Writes returns the writes that Remuda's servers have asked of the cluster, and of its own API, since the test began.
func (f *Fixture) Writes() []sandbox.Write {
	f.T.Helper()
	writes, err := f.Sandbox.WritesSince(f.began)
	f.Must(err)
	return writes
}

// No test has a reason to cause a crash or a race, to meet a rule that the shipped roles lack, or to have
// a server taken for anonymous.
var (
	crashLine  = regexp.MustCompile(`^panic: |^fatal error: |Observed a panic|WARNING: DATA RACE`)
	denialLine = regexp.MustCompile(`User \\?"system:(serviceaccount:remuda-system:remuda-[a-z-]+|anonymous)\\?" cannot`)
)

func faultsInLogs(box *sandbox.Sandbox) (faults []string) {
	// A kube-apiserver that has just restarted denies everything, until it has read the roles.
	restarted := strings.Count(readLog(box, sandbox.KubeAPIServer), "Serving securely") > 1
	for _, name := range append(box.Replicas(sandbox.APIServer), box.Replicas(sandbox.ControllerManager)...) {
		for line := range strings.Lines(readLog(box, name)) {
			if len(faults) < 5 && ((crashLine.MatchString(line) && !expectedPanic(line)) || (!restarted && denialLine.MatchString(line))) {
				faults = append(faults, name+": "+strings.TrimSpace(line))
			}
		}
	}
	return faults
}

func logSizes(box *sandbox.Sandbox) map[string]int {
	sizes := map[string]int{}
	entries, _ := os.ReadDir(box.Path("logs"))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			sizes[strings.TrimSuffix(entry.Name(), ".log")] = int(info.Size())
		}
	}
	return sizes
}

// readLog returns nothing for a component that has never run.
func readLog(box *sandbox.Sandbox, component string) string {
	content, _ := os.ReadFile(box.Processes.LogPath(component))
	return string(content)
}
