package bootstrap

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode"

	ignition "github.com/coreos/ignition/v2/config/v3_3"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/remuda-io/remuda/internal/node/bootstrap/userdata"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a default, since the command line is parsed later
	m.Run()
}

// awkwardText is any text but NUL, thick with what means something to a shell, YAML or systemd.
var awkwardText = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		`'`, `"`, "`", `\`, "\\\n", "\n", "\r", "\t", " ", "$HOME", "$(echo run)", "${X}", "%h", "%", ";", "#", ": ", "- ", "|", "*", "~", "!", ")", "=",
		"\n---\n", "\nruncmd: [x]\n", "\n[Service]\nExecStart=x\n", "\u0085", "\u2028", "\ufeff", "\x7f", "yes", "null",
	})), 1, 8).Draw(t, "pieces")
	return strings.ReplaceAll(strings.Join(pieces, ""), "\x00", "0")
}).Filter(func(text string) bool { return text != "" })

func TestUsersTextStaysTextInTheShell(t *testing.T) {
	t.Parallel()
	tool(t, "bash")
	rapid.Check(t, func(r *rapid.T) {
		text := awkwardText.Draw(r, "text")
		in := input(v1beta1.ProfileRHEL)
		in.Join.Proxy.HTTPSProxy, in.Join.Downloads.Runc = text, text+"x"
		in.Profile.PreJoinCommands = []string{text, text}
		in.Profile.Subscription = &v1beta1.RHELSubscription{Organization: text}
		_, files := render(r, in, cloud.Traits{})
		// With no PATH, text that did escape could start no program.
		bash := tool(t, "bash", "-eu")
		bash.Env = []string{"PATH=/nonexistent"}
		bash.Dir = t.TempDir()
		bash.Stdin = bytes.NewReader(slices.Concat(files[proxyPath], files[settingsPath],
			[]byte(`printf '%s\0' "$https_proxy" "${RUNC_URL%x}" "${PRE_JOIN[@]}" "${SUBSCRIPTION[1]}"`)))
		if output, err := bash.CombinedOutput(); err != nil || string(output) != strings.Repeat(text+"\x00", 5) {
			r.Fatalf("bash read %q: %v", output, err)
		}
	})
}

func TestUsersTextStaysTextInYAMLAndIgnition(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		text := awkwardText.Draw(t, "text")
		line := strings.Map(func(r rune) rune {
			if unicode.IsControl(r) || r == '/' {
				return -1
			}
			return r
		}, text) + "x"
		content := rapid.SampledFrom([]string{text, "x" + text, strings.Repeat(text, worthCompressing)}).Draw(t, "content")
		in := input(rapid.SampledFrom([]string{v1beta1.ProfileUbuntu, v1beta1.ProfileFlatcar}).Draw(t, "profile"))
		_, plain := render(t, in, cloud.Traits{})
		in.Profile.Files = []v1beta1.ProfileFile{{Path: "/srv/" + line, Content: content}}
		in.Machine.Spec.OS.SSHPublicKeys = []string{publicKey + " " + line}
		boot, files := render(t, in, cloud.Traits{})

		plain["/srv/"+line] = []byte(content)
		if !maps.EqualFunc(files, plain, bytes.Equal) {
			t.Fatalf("the files are %q, and the user's contains %q", slices.Sorted(maps.Keys(files)), files["/srv/"+line])
		}
		var keys []string
		if boot.Format == cloud.Ignition {
			config, _, err := ignition.Parse(boot.UserData)
			must(t, err)
			for _, key := range config.Passwd.Users[0].SSHAuthorizedKeys {
				keys = append(keys, string(key))
			}
		} else {
			var document map[string]yaml.Node
			must(t, yaml.Unmarshal(boot.UserData, &document))
			if got := slices.Sorted(maps.Keys(document)); !slices.Equal(got, []string{"hostname", "runcmd", "ssh_authorized_keys", "write_files"}) {
				t.Fatalf("the document has %q", got)
			}
			must(t, new(document["ssh_authorized_keys"]).Decode(&keys))
		}
		if !slices.Equal(keys, in.Machine.Spec.OS.SSHPublicKeys) {
			t.Fatalf("the keys are %q", keys)
		}
	})
}

func TestUsersTextStaysTextInUnitsAndTOML(t *testing.T) {
	t.Parallel()
	in := input(v1beta1.ProfileUbuntu)
	in.Machine.Spec.Node.Labels = map[string]string{"key": "value"}
	_, plain := render(t, in, cloud.Traits{})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.ReplaceAll(awkwardText.Draw(t, "text"), ",", ".")
		in.Machine.Spec.Node.Labels["key"], in.Join.SandboxImage = text, text
		_, files := render(t, in, cloud.Traits{})
		unit := string(files[userdata.KubeletUnitPath])
		if strings.Count(unit, "\n") != bytes.Count(plain[userdata.KubeletUnitPath], []byte("\n")) || strings.ContainsAny(strings.NewReplacer("%%", "", "$$", "").Replace(unit), "%$\r") {
			t.Fatalf("the unit has a new line, a specifier or a variable:\n%s", unit)
		}
		if args, err := userdata.Kubelet(files); err != nil || args.Labels["key"] != text {
			t.Fatalf("the label is %q: %v", args.Labels["key"], err)
		}
		_, value, _ := strings.Cut(strings.Split(string(files["/etc/containerd/config.toml"]), "\n")[2], " = ")
		var image string
		if err := json.Unmarshal([]byte(value), &image); err != nil || image != text {
			t.Fatalf("the sandbox image is %s: %v", value, err)
		}
	})
}
