package v1beta1

// NamesLoadBalancers reports whether the instance has load balancers to join and leave. Only an out-of-tree
// provider knows that of its own config, so it always has.
func (p *ProviderSpec) NamesLoadBalancers() bool {
	switch config := p.Config().(type) {
	case *AlibabaSpec:
		return len(config.LoadBalancers) > 0
	case *AWSSpec:
		return len(config.LoadBalancers) > 0
	case *AzureSpec:
		return len(config.Network.LoadBalancers) > 0
	case *AzureStackHubSpec:
		return len(config.Network.LoadBalancers) > 0
	case *DigitalOceanSpec:
		return len(config.LoadBalancerIDs) > 0
	case *GCPSpec:
		return len(config.TargetPools)+len(config.InstanceGroups) > 0
	case *HetznerSpec:
		return len(config.LoadBalancers) > 0
	case *IBMCloudSpec:
		return len(config.LoadBalancers) > 0
	case *LinodeSpec:
		return len(config.NodeBalancers) > 0
	case *OpenStackSpec:
		return len(config.LoadBalancerPools) > 0
	case *PowerVSSpec:
		return len(config.LoadBalancers) > 0
	case *SimulatedSpec:
		return len(config.LoadBalancers) > 0
	case *VultrSpec:
		return len(config.LoadBalancerIDs) > 0
	}
	return p.External != nil
}
