apiVersion: machine.openshift.io/v1
kind: ControlPlaneMachineSet
metadata: {name: cluster, namespace: openshift-machine-api}
spec:
  state: Active
  replicas: 5
  strategy: {type: OnDelete}
  selector: {matchLabels: {machine.openshift.io/cluster-api-machine-role: master}}
  template:
    machineType: machines_v1beta1_machine_openshift_io
    machines_v1beta1_machine_openshift_io:
      metadata: {labels: {machine.openshift.io/cluster-api-machine-role: master, machine.openshift.io/cluster-api-cluster: barn}}
      failureDomains:
        platform: OpenStack
        openstack: [{availabilityZone: nova-a, rootVolume: {availabilityZone: cinder-a, volumeType: fast}}, {availabilityZone: nova-b}]
      spec:
        providerSpec:
          value:
            kind: OpenstackProviderSpec
            flavor: m2.xlarge
            image: rhcos
            rootVolume: {diskSize: 100}
            networks: [{uuid: net-1}]
---
apiVersion: config.openshift.io/v1
kind: Infrastructure
metadata: {name: cluster}
status: {platformStatus: {openstack: {apiServerInternalIPs: [192.0.2.5], ingressIPs: [192.0.2.7]}}}
