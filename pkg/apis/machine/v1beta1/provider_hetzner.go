package v1beta1

// HetznerSpec describes a machine on Hetzner Cloud.
type HetznerSpec struct {
	// serverType is the name of the type, such as cx33.
	ServerType string `json:"serverType"`
	// location is the name of the location, such as fsn1. If absent, Hetzner chooses.
	// +optional
	Location string `json:"location,omitempty"`
	// image is the name of a system image, such as ubuntu-24.04, or the ID of a snapshot.
	// +optional
	Image string `json:"image,omitempty"`
	// networks are names or IDs of private networks.
	// +optional
	// +listType=set
	Networks []string `json:"networks,omitempty"`
	// firewalls are names or IDs of firewalls.
	// +optional
	// +listType=set
	// +k8s:validation:maxItems=5
	Firewalls []string `json:"firewalls,omitempty"`
	// sshKeys are names or IDs of the project's SSH keys, for root.
	// +optional
	// +listType=set
	SSHKeys []string `json:"sshKeys,omitempty"`
	// assignPublicIPv4 gives the server a public IPv4 address. The default is true.
	// +optional
	AssignPublicIPv4 *bool `json:"assignPublicIPv4,omitempty"`
	// assignPublicIPv6 gives the server a public IPv6 network. The default is true.
	// +optional
	AssignPublicIPv6 *bool `json:"assignPublicIPv6,omitempty"`
	// placementGroupPrefix spreads the servers that share it over hosts. A group takes ten, so Remuda
	// creates groups as they are needed, and deletes them when they are empty.
	// +optional
	PlacementGroupPrefix string `json:"placementGroupPrefix,omitempty"`
	// loadBalancers are those of which the server becomes a target.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	LoadBalancers []HetznerLoadBalancer `json:"loadBalancers,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	// labels are added to the server's labels.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
}

// HetznerLoadBalancer is membership of a load balancer.
type HetznerLoadBalancer struct {
	// name is the load balancer's name or ID.
	Name string `json:"name"`
	// usePrivateIP sends traffic over a network that both are in.
	// +optional
	UsePrivateIP bool `json:"usePrivateIP,omitempty"`
}

// HetznerOverrides replace fields of a HetznerSpec.
type HetznerOverrides struct {
	// serverType replaces the type.
	// +optional
	ServerType string `json:"serverType,omitempty"`
	// location replaces the location.
	// +optional
	Location string `json:"location,omitempty"`
	// networks replaces all networks.
	// +optional
	// +listType=set
	Networks []string `json:"networks,omitempty"`
}

// Summary implements ProviderConfig.
func (s *HetznerSpec) Summary() ProviderSummary {
	return ProviderSummary{InstanceType: s.ServerType, Region: s.Location, Image: s.Image}
}

// SetImage implements ImageConfig.
func (s *HetznerSpec) SetImage(image string) { s.Image = image }

// PublicWithoutFirewall reports whether the whole internet could reach the server's ports.
func (s *HetznerSpec) PublicWithoutFirewall() bool {
	complete := WithDefaults(s)
	return len(s.Firewalls) == 0 && (*complete.AssignPublicIPv4 || *complete.AssignPublicIPv6)
}
