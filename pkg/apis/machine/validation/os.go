package validation

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	strictjson "sigs.k8s.io/json"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func validateOS(os *v1beta1.OSSpec, path *field.Path) field.ErrorList {
	var c checker
	c.objectName(path.Child("profile"), os.Profile)
	c.objectName(path.Child("bootImage"), os.BootImage)
	c.add(oneOf(path.Child("architecture"), os.Architecture, "amd64", "arm64", "ppc64le")...)
	c.atMostOne(path, "profile and userDataSecretRef", os.Profile != "", os.UserDataSecretRef != nil)
	if c.secretRef(path.Child("userDataSecretRef"), os.UserDataSecretRef); os.UserDataSecretRef != nil {
		c.forbid(len(os.SSHPublicKeys) > 0 || len(os.KubeletConfig.Raw) > 0 || os.Software != "" || os.Updates != "" || len(os.Mounts) > 0, path.Child("userDataSecretRef"),
			"own user data is passed untouched, so sshPublicKeys, kubeletConfig, software, updates and mounts cannot be given with it")
	}
	c.maxItems(path.Child("sshPublicKeys"), len(os.SSHPublicKeys), maxSSHKeys)
	seen := map[string]bool{}
	for i, key := range os.SSHPublicKeys {
		c.publicKey(path.Child("sshPublicKeys").Index(i), key)
		c.distinct(path.Child("sshPublicKeys").Index(i), strings.TrimSpace(key), seen)
	}
	c.kubeletConfig(path.Child("kubeletConfig"), os.KubeletConfig)
	c.mounts(path.Child("mounts"), os.Mounts)
	c.add(oneOf(path.Child("software"), os.Software, v1beta1.SoftwareDownload, v1beta1.SoftwarePreinstalled)...)
	c.add(oneOf(path.Child("updates"), os.Updates, v1beta1.UpdatesNone, v1beta1.UpdatesOnFirstBoot, v1beta1.UpdatesAutomatic)...)
	return c.errs
}

const maxSSHKeys = 64

// publicKey leaves the value out of its error, since it may be a private key given by mistake.
func (c *checker) publicKey(path *field.Path, line string) {
	_, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	c.check(err == nil && !strings.ContainsFunc(strings.TrimSpace(line), unicode.IsControl), path, field.OmitValueType{},
		`must be one SSH public key on one line, such as "ssh-ed25519 AAAA..."`)
}

// managedKubeletFields are those on which joining and the kubelet's own access control depend.
var managedKubeletFields = []string{"authentication", "authorization", "providerID", "registerNode", "registerWithTaints", "rotateCertificates"}

func (c *checker) kubeletConfig(path *field.Path, config runtime.RawExtension) {
	if len(config.Raw) == 0 || !c.shallow(path, config) {
		return
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(config.Raw, &fields) != nil {
		c.add(field.Invalid(path, field.OmitValueType{}, "must be an object with fields of a KubeletConfiguration"))
		return
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		c.forbid(name == "apiVersion" || name == "kind" || slices.Contains(managedKubeletFields, name), path.Child(name), "is set by Remuda")
	}
	unknown, err := strictjson.UnmarshalStrict(config.Raw, &kubeletconfig.KubeletConfiguration{})
	for _, problem := range append(unknown, err) {
		if problem != nil {
			c.add(field.Invalid(path, field.OmitValueType{}, problem.Error()))
		}
	}
}
