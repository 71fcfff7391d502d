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
        platform: Azure
        azure: [{zone: "1"}, {zone: "2", subnet: masters-2}]
      spec:
        providerSpec:
          value:
            location: northeurope
            resourceGroup: barn
            vmSize: Standard_D8s_v3
            image: {resourceID: /resourceGroups/barn/providers/Microsoft.Compute/images/rhcos}
            vnet: barn
            subnet: masters
---
apiVersion: config.openshift.io/v1
kind: Infrastructure
metadata: {name: cluster}
status: {platformStatus: {azure: {cloudName: AzureChinaCloud}}}
