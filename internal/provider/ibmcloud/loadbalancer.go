package ibmcloud

import (
	"github.com/remuda-io/remuda/internal/provider/internal/ibm"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func poolsOf(config *v1beta1.ProviderSpec) (pools []ibm.Pool) {
	for _, named := range config.IBMCloud.LoadBalancers {
		pools = append(pools, ibm.Pool{Balancer: named.Name, Pool: named.Pool, Port: named.Port})
	}
	return pools
}
