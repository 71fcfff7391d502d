package bootstrap

import (
	"bytes"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// siteShell runs commands after the site's functions, in a folder that stands in for /etc and for the disks.
func siteShell(t *testing.T, dir, commands string) (string, error) {
	t.Helper()
	bash := tool(t, "bash", "-euo", "pipefail", "-c", `die() { echo "$*" >&2; exit 1; }; `+siteScript+"etc=. state=.; "+commands)
	bash.Dir = dir
	output, err := bash.CombinedOutput()
	return string(output), err
}

// With the real blkid and mkfs, on files.
func TestADiskThatHoldsDataIsNeverFormatted(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"blkid", "mkfs.ext4", "mkswap", "sfdisk"} {
		tool(t, name)
	}
	for name, tc := range map[string]struct{ before, want string }{
		"blank":              {"", "formatted"},
		"a filesystem":       {"mkfs.ext4 -q -L theirs disk", "kept"},
		"a partition table":  {"echo , | sfdisk -q disk", "has a partition table"},
		"swap":               {"mkswap -q disk", "has swap data"},
		"raw data":           {"echo ceph | dd of=disk bs=1 seek=4096 conv=notrunc", "data of an unknown kind"},
		"raw data at an end": {"echo md | dd of=disk bs=1K seek=32700 conv=notrunc", "data of an unknown kind"},
		"our own half":       {"echo half | dd of=disk bs=1 seek=65536 conv=notrunc; touch ours.formatting", "formatted"},
	} {
		dir := t.TempDir()
		if output, err := siteShell(t, dir, "truncate -s 32M disk; "+tc.before); err != nil {
			t.Fatalf("%s: %v: %s", name, err, output)
		}
		read := func() []byte {
			content, err := os.ReadFile(filepath.Join(dir, "disk"))
			must(t, err)
			return content
		}
		before := read()
		got, _ := siteShell(t, dir, `prepare_disk "$PWD/disk" ext4 ours; [[ $(probe LABEL disk) == ours ]] && echo formatted || echo kept`)
		if !strings.Contains(got, tc.want) || (tc.want != "formatted") != bytes.Equal(before, read()) {
			t.Errorf("%s: got %q, want %q, and the disk to change only if it is formatted", name, got, tc.want)
		}
	}
}

func TestADiskWithoutANameIsFoundByItsSize(t *testing.T) {
	tool(t, "mkfs.ext4")
	const disks = `truncate -s 8M root small; truncate -s 8M a b; mkfs.ext4 -qF root >/dev/null 2>&1
lsblk() { printf '%s\n' "root 8 disk" "rom 8 rom" "small 4 disk" "a 8 disk" "b 8 disk"; }
for label in one two one; do prepare_disk 8 ext4 $label >/dev/null 2>&1; echo "$disk"; done; prepare_disk 8 ext4 three`
	if got, _ := siteShell(t, t.TempDir(), disks); got != "a\nb\na\nthere is no blank disk of 8 bytes\n" {
		t.Errorf("got %q", got)
	}
}

func TestMountsNameDisksAsTheGuestSeesThem(t *testing.T) {
	in := input(v1beta1.ProfileUbuntu)
	in.Machine.Spec.Provider = v1beta1.ProviderSpec{VSphere: &v1beta1.VSphereSpec{DataDisks: []v1beta1.VSphereDisk{{Name: "a", Size: resource.MustParse("1Gi")}}}}
	in.Machine.Spec.OS.Mounts = []v1beta1.Mount{{Path: "/mnt/a/b", Device: "/dev/sdz", Filesystem: "xfs"}, {Path: "/mnt/a", Disk: "a"}}
	if got, want := in.mounts(), []string{"/mnt/a", "ext4", "1073741824", "/mnt/a/b", "xfs", "/dev/sdz"}; !slices.Equal(got, want) || !slices.Contains(in.packages(), "xfsprogs") {
		t.Errorf("got %q with the packages %q", got, in.packages())
	}
}

func TestTimeServersReplaceThoseOfTheImage(t *testing.T) {
	const commands = `printf 'pool 2.example iburst\nsourcedir /run/dhcp\nrtcsync\n' >chrony.conf
systemctl() { if [[ $1 == show ]]; then [[ $4 == chronyd ]] && echo LoadState=loaded; else echo "$*"; fi; }
set_time_servers a.example 192.0.2.1; cat chrony.conf systemd/timesyncd.conf.d/*`
	const want = "enable chronyd\nrestart chronyd\n#pool 2.example iburst\n#sourcedir /run/dhcp\nrtcsync\nserver a.example iburst\nserver 192.0.2.1 iburst\n" +
		"[Time]\nNTP=\nNTP=a.example 192.0.2.1\nFallbackNTP=\n"
	if got, err := siteShell(t, t.TempDir(), commands); err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestALoginIsReadAsPeopleSaveItAndStaysText(t *testing.T) {
	in, login := input(v1beta1.ProfileUbuntu), &v1beta1.SecretReference{Name: "login"}
	in.Join.Proxy = v1beta1.ProxySettings{HTTPSProxy: "http://proxy.example:3128", SecretRef: login}
	in.Secrets = map[v1beta1.SecretKeyReference][]byte{loginKeys(login)[0]: []byte("\ufeffcorp\\me\r\n"), loginKeys(login)[1]: []byte("a@b/$c\"\n")}
	if want := `HTTPS_PROXY="http://corp%5Cme:a%40b%2F\$c%22@proxy.example:3128"`; !strings.Contains(in.proxyEnvironment(), want) {
		t.Errorf("got %s", in.proxyEnvironment())
	}
}

func TestIgnitionGetsRoutesSearchDomainsAndTheMTU(t *testing.T) {
	in := input(v1beta1.ProfileFlatcar)
	in.Machine.Spec.Provider = v1beta1.ProviderSpec{Libvirt: &v1beta1.LibvirtSpec{Networks: []v1beta1.LibvirtNetwork{{IPPools: []string{"a"}}}}}
	in.Addresses = []cloud.StaticAddress{{
		Address: netip.MustParsePrefix("192.0.2.5/24"), SearchDomains: []string{"corp.example"}, MTU: 9000,
		Routes: []cloud.Route{{To: netip.MustParsePrefix("198.51.100.0/24"), Via: netip.MustParseAddr("192.0.2.2")}},
	}}
	const want = "[Network]\nAddress=192.0.2.5/24\nDomains=corp.example\n[Route]\nDestination=198.51.100.0/24\nGateway=192.0.2.2\n[Link]\nMTUBytes=9000\n"
	if got := in.networkFiles()[0].content; !strings.HasSuffix(got, want) {
		t.Errorf("got %s", got)
	}
}
