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
        platform: AWS
        aws:
        - {placement: {availabilityZone: eu-west-1a}, subnet: {type: ID, id: subnet-a}}
        - {placement: {availabilityZone: eu-west-1b}, subnet: {type: Filters, filters: [{name: "tag:Name", values: [barn-b]}]}}
      spec:
        providerSpec:
          value:
            instanceType: m7i.xlarge
            ami: {id: ami-1}
            placement: {region: eu-west-1}
