# Generated from pkg/apis/machine/v1beta1 by hack/schemas. Do not edit.
nameReference:
- fieldSpecs:
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/template/spec/os/bootImage
  - group: machine.remuda.io
    kind: Machine
    path: spec/os/bootImage
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/os/bootImage
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/template/spec/os/bootImage
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/template/spec/os/bootImage
  group: machine.remuda.io
  kind: BootImage
  version: v1beta1
- fieldSpecs:
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/template/spec/account
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/zones/account
  - group: machine.remuda.io
    kind: Host
    path: spec/account
  - group: machine.remuda.io
    kind: IPPool
    path: spec/account
  - group: machine.remuda.io
    kind: IPPool
    path: spec/otherAccounts
  - group: machine.remuda.io
    kind: Machine
    path: spec/account
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/account
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/zones/account
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/template/spec/account
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/zones/account
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/template/spec/account
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/zones/account
  group: machine.remuda.io
  kind: CloudAccount
  version: v1beta1
- fieldSpecs:
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/template/spec/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/template/spec/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/template/spec/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/zones/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/zones/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/zones/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: Machine
    path: spec/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: Machine
    path: spec/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: Machine
    path: spec/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/fallbacks/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/fallbacks/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/fallbacks/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/sizes/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/sizes/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/sizes/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/zones/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/zones/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/zones/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/fallbacks/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/fallbacks/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/fallbacks/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/sizes/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/sizes/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/sizes/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/template/spec/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/template/spec/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/template/spec/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/zones/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/zones/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/zones/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/fallbacks/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/fallbacks/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/fallbacks/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/sizes/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/sizes/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/sizes/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/template/spec/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/template/spec/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/template/spec/provider/vsphere/networks/ipPools
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/zones/provider/external/networks/ipPools
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/zones/provider/libvirt/networks/ipPools
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/zones/provider/vsphere/networks/ipPools
  group: machine.remuda.io
  kind: IPPool
  version: v1beta1
- fieldSpecs:
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/template/spec/className
  - group: machine.remuda.io
    kind: Machine
    path: spec/className
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/template/spec/className
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/template/spec/className
  group: machine.remuda.io
  kind: MachineClass
  version: v1beta1
- fieldSpecs:
  - group: autoscaling
    kind: HorizontalPodAutoscaler
    path: spec/scaleTargetRef/name
  - group: keda.sh
    kind: ScaledObject
    path: spec/scaleTargetRef/name
  - group: machine.remuda.io
    kind: MachineHealthCheck
    path: spec/selector/matchLabels/machine.remuda.io\/deployment
  - group: machine.remuda.io
    kind: MachineAutoscaler
    path: spec/scaleTargetRef/name
  group: machine.remuda.io
  kind: MachineDeployment
  version: v1beta1
- fieldSpecs:
  - group: autoscaling
    kind: HorizontalPodAutoscaler
    path: spec/scaleTargetRef/name
  - group: keda.sh
    kind: ScaledObject
    path: spec/scaleTargetRef/name
  - group: machine.remuda.io
    kind: MachineHealthCheck
    path: spec/selector/matchLabels/machine.remuda.io\/set
  - group: machine.remuda.io
    kind: MachineAutoscaler
    path: spec/scaleTargetRef/name
  group: machine.remuda.io
  kind: MachineSet
  version: v1beta1
- fieldSpecs:
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/template/spec/os/profile
  - group: machine.remuda.io
    kind: Machine
    path: spec/os/profile
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/os/profile
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/template/spec/os/profile
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/template/spec/os/profile
  group: machine.remuda.io
  kind: OperatingSystemProfile
  version: v1beta1
- fieldSpecs:
  - group: machine.remuda.io
    kind: CloudAccount
    path: spec/proxySecretRef/name
  - group: machine.remuda.io
    kind: CloudAccount
    path: spec/secretRef/name
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/kubeadm/extraFiles/secretRef/name
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/kubeadm/pkiSecretRef/name
  - group: machine.remuda.io
    kind: ControlPlaneMachineSet
    path: spec/template/spec/os/userDataSecretRef/name
  - group: machine.remuda.io
    kind: FleetConfig
    path: spec/join/proxy/secretRef/name
  - group: machine.remuda.io
    kind: FleetConfig
    path: spec/join/registryMirrors/secretRef/name
  - group: machine.remuda.io
    kind: Machine
    path: spec/os/userDataSecretRef/name
  - group: machine.remuda.io
    kind: MachineClass
    path: spec/os/userDataSecretRef/name
  - group: machine.remuda.io
    kind: MachineDeployment
    path: spec/template/spec/os/userDataSecretRef/name
  - group: machine.remuda.io
    kind: MachineSet
    path: spec/template/spec/os/userDataSecretRef/name
  - group: machine.remuda.io
    kind: OperatingSystemProfile
    path: spec/files/contentFrom/name
  - group: machine.remuda.io
    kind: OperatingSystemProfile
    path: spec/subscription/secretRef/name
  kind: Secret
  version: v1
