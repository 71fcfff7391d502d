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
        platform: VSphere
        vsphere: [{name: left}]
      spec:
        providerSpec:
          value:
            kind: VSphereMachineProviderSpec
            numCPUs: 4
            memoryMiB: 16384
            network: {devices: [{addressesFromPools: [{name: masters}]}]}
            template: ""
            workspace: {}
---
apiVersion: config.openshift.io/v1
kind: Infrastructure
metadata: {name: cluster}
spec:
  platformSpec:
    vsphere:
      failureDomains:
      - name: left
        region: east
        zone: east-1
        server: vcenter.example.com
        topology: {datacenter: east, computeCluster: /east/host/c1, datastore: /east/datastore/fast, networks: [machines]}
