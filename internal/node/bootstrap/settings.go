package bootstrap

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// What this release installs, and from where, unless told otherwise.
const (
	containerdVersion = "2.1.5"
	runcVersion       = "1.3.3"
	cniVersion        = "1.8.0"

	kubernetesURL = "https://dl.k8s.io/release"
	containerdURL = "https://github.com/containerd/containerd/releases/download"
	runcURL       = "https://github.com/opencontainers/runc/releases/download"
	cniURL        = "https://github.com/containernetworking/plugins/releases/download"
)

// settings returns the variables that the boot script reads. The script removes the file once it has joined.
func (in Input) settings() file {
	m, mirrors, versions := in.Machine, in.Join.Downloads, in.Profile.Versions
	var v variables
	v.set("SYSTEM", in.Profile.Extends)
	v.set("TOKEN", in.Token)
	v.set("REPORT_URL", in.apiURL("apis", v1beta1.SchemeGroupVersion.String(), "namespaces", m.Namespace, "machines", m.Name, "bootreport"))
	v.set("NODE_URL", in.apiURL("api/v1/nodes", m.Spec.InstanceName))
	v.flag("PREINSTALLED", m.Spec.OS.Software == v1beta1.SoftwarePreinstalled)
	v.flag("UPGRADE", m.Spec.OS.Updates == v1beta1.UpdatesOnFirstBoot)
	v.release("KUBERNETES", cmp.Or(mirrors.Kubernetes, kubernetesURL), m.Spec.KubernetesVersion)
	v.release("CONTAINERD", cmp.Or(mirrors.Containerd, containerdURL), cmp.Or(versions.Containerd, containerdVersion))
	v.release("RUNC", cmp.Or(mirrors.Runc, runcURL), cmp.Or(versions.Runc, runcVersion))
	v.release("CNI", cmp.Or(mirrors.CNIPlugins, cniURL), cmp.Or(versions.CNIPlugins, cniVersion))
	v.set("MASKED_UNITS", strings.Join(in.maskedUnits(), " "))
	v.list("PACKAGES", in.packages())
	v.list("UNITS", in.startedUnits())
	v.list("PRE_INSTALL", in.Profile.PreInstallCommands)
	v.list("PRE_JOIN", in.Profile.PreJoinCommands)

	var key string
	if subscription := in.Profile.Subscription; subscription != nil {
		key = strings.TrimSpace(string(in.Secrets[activationKey(subscription)]))
		arguments := []string{"--org", subscription.Organization, "--name", m.Spec.InstanceName}
		if satellite := strings.TrimRight(subscription.SatelliteURL, "/"); satellite != "" {
			arguments = append(arguments, "--serverurl", satellite+"/rhsm", "--baseurl", satellite+"/pulp/content")
		}
		v.list("SUBSCRIPTION", arguments)
	}
	v.set("ACTIVATION_KEY", key)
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
		{"HTTP_PROXY", proxy.HTTPProxy}, {"HTTPS_PROXY", proxy.HTTPSProxy}, {"NO_PROXY", strings.Join(append(direct, proxy.NoProxy...), ",")},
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

func (v *variables) release(name, base, version string) {
	v.set(name+"_URL", strings.TrimRight(base, "/"))
	v.set(name+"_VERSION", strings.TrimPrefix(version, "v"))
}

func (v *variables) list(name string, values []string) {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = quote(value)
	}
	v.text.WriteString(name + "=(" + strings.Join(quoted, " ") + ")\n")
}
