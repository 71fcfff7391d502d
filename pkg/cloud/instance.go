package cloud

import (
	"crypto/sha256"
	"net"
	"net/netip"
	"strconv"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// The tags on an instance. Their keys are valid in every cloud, and they are a stored format.
const (
	TagInstallation = "remuda-installation"
	TagKey          = "remuda-key"
	TagNamespace    = "remuda-namespace"
	TagMachine      = "remuda-machine"
	TagOwner        = "remuda-owner"
)

// Identity is what an instance's tags say. Installation and Key decide ownership; each is at most
// 32 lower-case letters and digits. The rest is for people, and may be shortened to fit the cloud.
type Identity struct {
	Installation, Key         string
	Namespace, Machine, Owner string
}

// IdentityOf reads an Identity from tags.
func IdentityOf(tags map[string]string) Identity {
	return Identity{tags[TagInstallation], tags[TagKey], tags[TagNamespace], tags[TagMachine], tags[TagOwner]}
}

// TagKeys are the keys of all tags that an identity may have.
func TagKeys() []string { return []string{TagInstallation, TagKey, TagNamespace, TagMachine, TagOwner} }

// Tags returns the identity's non-empty tags.
func (id Identity) Tags() map[string]string {
	if id == (Identity{}) {
		return map[string]string{}
	}
	tags := map[string]string{TagInstallation: id.Installation, TagKey: id.Key}
	for key, value := range map[string]string{TagNamespace: id.Namespace, TagMachine: id.Machine, TagOwner: id.Owner} {
		if value != "" {
			tags[key] = value
		}
	}
	return tags
}

// Owns reports whether something with these tags belongs to this identity, and so may be deleted for it.
func (id Identity) Owns(tags map[string]string) bool {
	return id.Installation != "" && id.Key != "" && tags[TagInstallation] == id.Installation && tags[TagKey] == id.Key
}

// UUID returns a UUID that is always the same for this identity and purpose, for use as a client token.
func (id Identity) UUID(purpose string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(v1beta1.GroupName+"/"+id.Installation+"/"+id.Key+"/"+purpose)).String()
}

// MAC returns a locally administered address that is always the same for this identity and adapter.
func (id Identity) MAC(adapter int) string {
	sum := sha256.Sum256([]byte(id.UUID("mac" + strconv.Itoa(adapter))))
	return append(net.HardwareAddr{0x02}, sum[:5]...).String()
}

// Ref identifies a Machine's instance.
type Ref struct {
	Identity
	// Name is the instance's name: a DNS label, unless the instance was adopted.
	Name string
	// ProviderID is set once the instance has been complete.
	ProviderID string
	// Config is the Machine's provider config, with every default filled in. It never changes. It is nil only
	// when Delete is called for an orphan, and Observed is then set.
	Config *v1beta1.ProviderSpec
	// Observed is the instance as List or an earlier step last showed it. It saves a search, but
	// nil is no proof of absence.
	Observed *Instance
	// Resume is the token of the previous step's Progress.
	Resume string
}

// Boot is what a new instance starts with.
type Boot struct {
	// UserData is secret, and within Traits.MaxUserData.
	UserData []byte
	Format   Format
	// Gzipped is true if UserData is compressed.
	Gzipped bool
	// Addresses are those claimed for the instance from IPPools.
	Addresses []StaticAddress
}

// Format is the language of user data.
type Format string

// The formats of user data.
const (
	CloudInit Format = "cloud-init"
	Ignition  Format = "ignition"
	// Shell is a bash script, for a host that already runs.
	Shell Format = "shell"
)

// StaticAddress is an address for one of an instance's interfaces.
type StaticAddress struct {
	// Interface is the index of the network in the provider's config.
	Interface     int
	Address       netip.Prefix
	Gateway       netip.Addr
	Nameservers   []netip.Addr
	SearchDomains []string
	Routes        []Route
	// MTU is zero to keep the adapter's. Of an interface's addresses, the first that has one counts.
	MTU int
}

// Route leads to a network through a router.
type Route struct {
	To  netip.Prefix
	Via netip.Addr
}

// Filter selects what List returns.
type Filter struct {
	Installation string
}

// Instance is a machine in a cloud. One that is terminated, but still listed by the cloud, is left out.
type Instance struct {
	Identity
	// ID is the provider's own handle, and ProviderID what the cloud-controller-manager puts on the Node.
	ID, ProviderID string
	Name           string
	State          v1beta1.InstanceState
	// Addresses are all its addresses and names, in a stable order.
	Addresses          []corev1.NodeAddress
	Type, Region, Zone string
	// Interrupted is true once the cloud has taken the instance back, or announced that it will.
	Interrupted bool
}

// Shape is the size of an instance.
type Shape struct {
	CPUs        int64
	MemoryBytes int64
	// DiskBytes is the size of the system disk, or zero if unknown.
	DiskBytes int64
	GPUs      int64
	// GPUResource is the extended resource under which a Node offers them, such as nvidia.com/gpu.
	GPUResource string
	// Architecture is amd64, arm64 or ppc64le.
	Architecture string
	// Price is what the instance costs an hour, in the account's currency, or zero if the cloud does not say.
	Price float64
}
