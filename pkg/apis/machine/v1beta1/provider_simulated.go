package v1beta1

// SimulatedSpec describes a machine on a simulated cloud, for trying things. It is valid when empty.
type SimulatedSpec struct {
	// size is small (2 CPUs, 4Gi), medium (4, 16Gi), large (16, 64Gi), gpu (8, 32Gi, one GPU) or arm
	// (4, 16Gi, arm64). The default is medium.
	// +optional
	Size string `json:"size,omitempty"`
	// zone is any name.
	// +optional
	Zone string `json:"zone,omitempty"`
	// image is any name. The default is "default".
	// +optional
	Image string `json:"image,omitempty"`
	// spot requests an instance that the cloud may take back.
	// +optional
	Spot bool `json:"spot,omitempty"`
	// loadBalancers are the names of the load balancers that the instance joins.
	// +optional
	// +listType=set
	LoadBalancers []string `json:"loadBalancers,omitempty"`
}

// SimulatedOverrides replace fields of a SimulatedSpec.
type SimulatedOverrides struct {
	// size replaces the size.
	// +optional
	Size string `json:"size,omitempty"`
	// zone replaces the zone.
	// +optional
	Zone string `json:"zone,omitempty"`
	// image replaces the image.
	// +optional
	Image string `json:"image,omitempty"`
	// spot replaces spot.
	// +optional
	Spot *bool `json:"spot,omitempty"`
}

// Summary implements ProviderConfig.
func (s *SimulatedSpec) Summary() ProviderSummary {
	s = WithDefaults(s)
	return ProviderSummary{InstanceType: s.Size, Zone: s.Zone, Image: s.Image, Interruptible: s.Spot}
}

// SetImage implements ImageConfig.
func (s *SimulatedSpec) SetImage(image string) { s.Image = image }
