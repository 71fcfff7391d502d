apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: hub, namespace: openshift-machine-api}
spec:
  selector: {matchLabels: {pool: hub}}
  template:
    metadata: {labels: {pool: hub, machine.openshift.io/cluster-api-cluster: barn}}
    spec:
      providerSpec:
        value:
          location: northeurope
          resourceGroup: barn
          vmSize: Standard_D8s_v3
          image: {resourceID: /resourceGroups/barn/providers/Microsoft.Compute/images/rhcos}
          vnet: barn
          subnet: masters
          availabilitySet: workers
          acceleratedNetworking: true
          osDisk: {diskSizeGB: 128, managedDisk: {storageAccountType: Premium_LRS}}
---
apiVersion: config.openshift.io/v1
kind: Infrastructure
metadata: {name: cluster}
status: {platformStatus: {azure: {cloudName: AzureStackCloud, armEndpoint: "https://management.hub.example.com"}}}
