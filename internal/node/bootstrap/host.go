package bootstrap

import (
	_ "embed"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remuda-io/remuda/internal/node/bootstrap/userdata"
)

const (
	unitDirectory     = "/etc/systemd/system/"
	bootstrapUnit     = "remuda-bootstrap.service"
	interruptionUnit  = "remuda-interruption.service"
	bootstrapPath     = "/opt/remuda/bootstrap"
	settingsPath      = "/etc/remuda/settings"
	proxyPath         = "/etc/remuda/proxy.env"
	activationKeyPath = "/etc/remuda/activation-key"
	clusterCAPath     = "/etc/kubernetes/pki/ca.crt"
)

var (
	//go:embed scripts/bootstrap.sh
	bootstrapSource string
	//go:embed scripts/host.sh
	hostSource string
	//go:embed scripts/steps.sh
	stepsSource string
	//go:embed scripts/interruption.sh
	interruptionScript string
)

var bootstrapScript, hostScript, stepsScript = withoutComments(bootstrapSource), withoutComments(hostSource), withoutComments(stepsSource)

// withoutComments saves space, since some clouds take only 16 KiB of user data.
func withoutComments(script string) string {
	return regexp.MustCompile(`(?m)^ *# .*\n`).ReplaceAllStringFunc(script, func(comment string) string {
		if strings.Contains(comment, "# shellcheck ") {
			return comment
		}
		return ""
	})
}

// The unit is not a oneshot, because Amazon Linux 2's systemd cannot restart those.
const bootstrapService = `[Unit]
Description=Make this host a Kubernetes node
Wants=network-online.target
After=network-online.target
ConditionPathExists=` + userdata.TokenPath + `
[Service]
ExecStart=/opt/remuda/bootstrap
Restart=on-failure
RestartSec=10
[Install]
WantedBy=multi-user.target
`

const modules = "overlay\nbr_netfilter\nnf_conntrack\nip_vs\nip_vs_rr\nip_vs_wrr\nip_vs_sh\n"

// The kubelet's protectKernelDefaults needs the overcommit and panic settings. IPv6 forwarding turns
// off router advertisements, unless accept_ra is 2.
const sysctls = `net.ipv4.ip_forward=1
net.ipv6.conf.*.accept_ra=2
net.ipv6.conf.all.forwarding=1
net.bridge.bridge-nf-call-iptables=1
net.bridge.bridge-nf-call-ip6tables=1
vm.overcommit_memory=1
kernel.panic=10
kernel.panic_on_oops=1
fs.inotify.max_user_watches=1048576
fs.inotify.max_user_instances=8192
`

func (in Input) hostFiles() []file {
	files := []file{
		{bootstrapPath, 0o755, bootstrapScript},
		{"/opt/remuda/host", 0o644, hostScript},
		{"/opt/remuda/steps", 0o644, stepsScript},
		{unitDirectory + bootstrapUnit, 0o644, bootstrapService},
		{proxyPath, 0o600, in.proxyEnvironment()},
		{"/etc/modules-load.d/remuda.conf", 0o644, modules},
		{"/etc/sysctl.d/90-remuda.conf", 0o644, in.sysctls()},
		{"/etc/systemd/journald.conf.d/remuda.conf", 0o644, "[Journal]\nSystemMaxUse=5G\n"},
		// Otherwise a restart of systemd-networkd removes the network plugin's routes and rules.
		{"/etc/systemd/networkd.conf.d/remuda.conf", 0o644, "[Network]\nManageForeignRoutes=no\nManageForeignRoutingPolicyRules=no\n"},
	}
	if in.Machine.Spec.Provider.Capabilities().ExposedUserData {
		// Once its user data is withdrawn, cloud-init would take the next boot for that of a new instance.
		files = append(files, file{"/etc/cloud/cloud.cfg.d/90-remuda.cfg", 0o644, "manual_cache_clean: true\n"})
	}
	if in.Join.TrustedCABundle != "" {
		files = append(files, file{"/etc/remuda/trusted-ca.crt", 0o644, in.Join.TrustedCABundle})
	}
	if subscription := in.Profile.Subscription; subscription != nil {
		files = append(files, file{activationKeyPath, 0o600, strings.TrimSpace(string(in.Secrets[activationKey(subscription)]))})
		if subscription.CABundle != "" {
			files = append(files, file{"/etc/rhsm/ca/remuda-satellite.pem", 0o644, subscription.CABundle})
		}
	}
	return files
}

// sysctls leaves IPv6 alone unless the cluster uses it.
func (in Input) sysctls() string {
	if slices.Contains(in.families(), true) {
		return sysctls
	}
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(sysctls)), func(line string) bool {
		return strings.HasPrefix(line, "net.ipv6.")
	}), "")
}

// watchesForInterruption is true where only the instance itself is told in time.
func (in Input) watchesForInterruption() bool {
	provider := &in.Machine.Spec.Provider
	return provider.Capabilities().InterruptionNotice != "" && provider.Summary().Interruptible
}

func (in Input) interruptionFiles() []file {
	if !in.watchesForInterruption() {
		return nil
	}
	statusURL := in.apiURL("api/v1/nodes", in.Machine.Spec.InstanceName, "status")
	return []file{
		{"/opt/remuda/interruption", 0o755, interruptionScript},
		{unitDirectory + interruptionUnit, 0o644, `[Unit]
Description=Mark the Node when the cloud takes this instance back
[Service]
ExecStart=` + commandLine("/opt/remuda/interruption", in.Machine.Spec.Provider.Capabilities().InterruptionNotice, "http://169.254.169.254", statusURL,
			clusterCAPath, "/var/lib/kubelet/pki/kubelet-client-current.pem") + `
Restart=on-failure
RestartSec=5
[Install]
WantedBy=multi-user.target
`},
	}
}

// commandLine returns a command for a unit, with each argument on a line of its own.
func commandLine(program string, arguments ...string) string {
	line := program
	for _, argument := range arguments {
		line += " \\\n  " + unexpanded.Replace(strconv.Quote(argument))
	}
	return line
}

// unexpanded keeps systemd from reading specifiers and variables. Its other escapes are those of Go.
var unexpanded = strings.NewReplacer("%", "%%", "$", "$$")
