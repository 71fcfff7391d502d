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
        platform: Nutanix
        nutanix: [{name: left}]
      spec:
        providerSpec:
          value:
            image: {type: name, name: rhcos}
            vcpuSockets: 4
            memorySize: 16Gi
---
apiVersion: config.openshift.io/v1
kind: Infrastructure
metadata: {name: cluster}
spec:
  platformSpec:
    nutanix:
      prismCentral: {address: prism.example.com, port: 9440}
      failureDomains: [{name: left, cluster: {type: Name, name: pe-1}, subnets: [{type: Name, name: vlan-40}]}]
