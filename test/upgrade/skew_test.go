package upgrade

import "github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"

// keepNewerFields has the old controller-manager write a Machine with the member libvirt, which it does not know.
func (c cluster) keepNewerFields() {
	c.Apply(`
apiVersion: machine.remuda.io/v1beta1
kind: Machine
metadata: {name: newer, labels: {pool: newer}}
spec: {account: none, provider: {libvirt: {baseVolume: debian, cpus: 2, memory: 2Gi}}}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineSet
metadata: {name: newer}
spec:
  replicas: 1
  selector: {matchLabels: {pool: newer}}
  template:
    metadata: {labels: {pool: newer}}
    spec: {account: none, provider: {libvirt: {baseVolume: debian, cpus: 2, memory: 2Gi}}}
`)
	m := c.WaitMachine("newer", "to be adopted, which writes it whole", func(m *v1beta1.Machine) bool { return len(m.OwnerReferences) > 0 })
	if libvirt := m.Spec.Provider.Libvirt; libvirt == nil || libvirt.BaseVolume != "debian" {
		c.T.Errorf("its provider is now %+v", m.Spec.Provider)
	}
	c.Kubectl("delete", "machineset/newer", "--cascade=foreground", "--timeout=100s")
}
