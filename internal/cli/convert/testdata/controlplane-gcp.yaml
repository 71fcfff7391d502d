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
        platform: GCP
        gcp: [{zone: europe-west4-a}, {zone: europe-west4-b}]
      spec:
        providerSpec:
          value:
            machineType: n2-standard-4
            region: europe-west4
            disks: [{boot: true, image: rhcos}]
