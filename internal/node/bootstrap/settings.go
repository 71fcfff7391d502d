package bootstrap

import (
	"net/url"
	"strings"

	"github.com/remuda-io/remuda/internal/node/bootstrap/userdata"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// tokenFile has the variables of the boot script's first stage. The script removes it once it has joined.
func (in Input) tokenFile(fetches bool) file {
	var v variables
	v.set("TOKEN", in.Token)
	v.set("MACHINE_URL", in.apiURL("apis", v1beta1.SchemeGroupVersion.String(), "namespaces", in.Machine.Namespace, "machines", in.Machine.Name))
	v.flag("FETCH", fetches)
	return file{userdata.TokenPath, 0o600, v.text.String()}
}

// settings has the variables of the rest.
func (in Input) settings() file {
	m := in.Machine
	var v variables
	v.set("SYSTEM", in.Profile.Extends)
	v.set("NODE_URL", in.apiURL("api/v1/nodes", m.Spec.InstanceName))
	v.flag("PREINSTALLED", in.preinstalled())
	v.flag("UPGRADE", m.Spec.OS.Updates == v1beta1.UpdatesOnFirstBoot)
	v.flag("HOLD_UPDATES", in.holdsUpdates())
	v.flag("PERMISSIVE", in.Profile.SELinux == v1beta1.SELinuxPermissive)
	in.setDownloads(&v)
	in.setFirewall(&v)
	v.list("MASKED_UNITS", in.maskedUnits())
	v.list("PACKAGES", in.packages())
	v.set("NFS_PACKAGE", in.nfsPackage())
	v.set("SELINUX_PACKAGE", in.selinuxPackage())
	v.set("MODULES_PACKAGE", in.system().modules)
	v.list("NTP_SERVERS", in.Join.NTPServers)
	v.list("MOUNTS", in.mounts())
	v.list("UNITS", in.startedUnits())
	v.list("PRE_INSTALL", in.Profile.PreInstallCommands)
	v.list("PRE_JOIN", in.Profile.PreJoinCommands)

	var registration []string
	if subscription := in.Profile.Subscription; subscription != nil {
		registration = []string{"--org", subscription.Organization, "--name", m.Spec.InstanceName}
		if satellite := strings.TrimRight(subscription.SatelliteURL, "/"); satellite != "" {
			registration = append(registration, "--serverurl", satellite+"/rhsm", "--baseurl", satellite+"/pulp/content")
		}
	}
	v.list("SUBSCRIPTION", registration)
	return file{settingsPath, 0o600, v.text.String()}
}

func (in Input) apiURL(segments ...string) string {
	return strings.TrimRight(in.Join.APIServerURL, "/") + "/" + strings.Join(segments, "/")
}

// proxyEnvironment is read both by bash and, as an EnvironmentFile, by systemd.
func (in Input) proxyEnvironment() string {
	proxy := in.Join.Proxy
	if proxy.HTTPProxy == "" && proxy.HTTPSProxy == "" {
		return ""
	}
	direct := []string{"localhost", "127.0.0.1", "::1", "169.254.169.254", ".svc", "." + in.clusterDomain()}
	if server, err := url.Parse(in.Join.APIServerURL); err == nil {
		direct = append(direct, server.Hostname())
	}
	var text strings.Builder
	for _, variable := range [][2]string{
		{"HTTP_PROXY", in.proxyURL(proxy.HTTPProxy)}, {"HTTPS_PROXY", in.proxyURL(proxy.HTTPSProxy)}, {"NO_PROXY", strings.Join(append(direct, proxy.NoProxy...), ",")},
	} {
		if name, value := variable[0], doubleQuoted.Replace(variable[1]); value != "" {
			text.WriteString(name + `="` + value + "\"\n" + strings.ToLower(name) + `="` + value + "\"\n")
		}
	}
	return text.String()
}

// doubleQuoted escapes the four characters that are special between double quotes, to bash and systemd alike.
var doubleQuoted = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", `$`, `\$`)

// quote makes any text one word. Unlike bash's other quoting, single quotes mean the same in every locale.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// variables builds a file of bash assignments.
type variables struct{ text strings.Builder }

func (v *variables) set(name, value string) {
	v.text.WriteString(name + "=" + quote(value) + "\n")
}

func (v *variables) flag(name string, on bool) {
	if on {
		v.set(name, "yes")
	} else {
		v.set(name, "")
	}
}

func (v *variables) list(name string, values []string) {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = quote(value)
	}
	v.text.WriteString(name + "=(" + strings.Join(quoted, " ") + ")\n")
}
