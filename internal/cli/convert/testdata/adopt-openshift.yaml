apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: workers
  namespace: openshift-machine-api
  uid: 0b0e8d0c-1111-4222-8333-444444444444
  annotations:
    machine.openshift.io/vCPU: "4"
    machine.openshift.io/cluster-api-autoscaler-node-group-min-size: "1"
    machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "6"
spec:
  replicas: 1
  deletePolicy: Oldest
  minReadySeconds: 30
  selector: {matchLabels: {machine.openshift.io/cluster-api-machineset: workers}}
  template:
    metadata: {labels: {machine.openshift.io/cluster-api-machineset: workers}}
    spec:
      metadata: {labels: {node-role.kubernetes.io/infra: ""}, annotations: {team: hay}}
      taints: [{key: infra, value: only, effect: NoSchedule}]
      providerSpec:
        value: {apiVersion: machine.openshift.io/v1beta1, instanceType: m7i.large, ami: {id: ami-2}, placement: {region: eu-west-1}, spotMarketOptions: {}}
status: {replicas: 1}
---
apiVersion: machine.openshift.io/v1beta1
kind: Machine
metadata:
  name: workers-k2x9p
  generateName: workers-
  namespace: openshift-machine-api
  finalizers: [machine.machine.openshift.io]
  labels: {machine.openshift.io/cluster-api-machineset: workers}
  annotations: {machine.openshift.io/delete-machine: "true", machine.openshift.io/exclude-node-draining: "", machine.openshift.io/instance-state: running}
  ownerReferences: [{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: workers}]
spec:
  providerID: aws:///eu-west-1a/i-01
  providerSpec:
    value: {instanceType: m6i.large, ami: {id: ami-1}, placement: {region: eu-west-1}}
status: {phase: Running, nodeRef: {kind: Node, name: ip-192-0-2-11.eu-west-1.compute.internal}}
---
apiVersion: machine.openshift.io/v1beta1
kind: Machine
metadata:
  name: master-0
  namespace: openshift-machine-api
  labels: {machine.openshift.io/cluster-api-machine-role: master}
spec:
  providerID: aws:///eu-west-1a/i-02
  lifecycleHooks: {preDrain: [{name: EtcdQuorumOperator, owner: clusteroperator/etcd}]}
  providerSpec:
    value: {instanceType: m6i.xlarge, ami: {id: ami-1}, placement: {region: eu-west-1}}
