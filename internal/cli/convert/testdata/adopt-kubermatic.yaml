apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata:
  name: nodes
  namespace: kube-system
  annotations:
    k8c.io/operating-system-profile: osp-ubuntu
    machinedeployment.clusters.k8s.io/revision: "3"
    kubectl.kubernetes.io/last-applied-configuration: '{"token": "s3cret-hetzner"}'
spec:
  paused: true
  revisionHistoryLimit: 2
  progressDeadlineSeconds: 900
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 1}}
  selector: {matchLabels: {pool: nodes}}
  template:
    metadata:
      labels: {pool: nodes}
      annotations:
        v1.kubelet-config.machine-controller.kubermatic.io/MaxPods: "200"
        v1.kubelet-config.machine-controller.kubermatic.io/KubeReserved: cpu=100m,memory=300Mi
        v1.kubelet-config.machine-controller.kubermatic.io/EvictionHard: memory.available<200Mi
    spec:
      versions: {kubelet: v1.33.2}
      providerSpec:
        value: {operatingSystem: ubuntu, cloudProvider: hetzner, cloudProviderSpec: {token: s3cret-hetzner, serverType: cx32}}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineSet
metadata:
  name: nodes-5d8f
  namespace: kube-system
  ownerReferences: [{kind: MachineDeployment, name: nodes}]
spec: {replicas: 1}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: Machine
metadata:
  name: nodes-5d8f-q7w4z
  namespace: kube-system
  labels: {pool: nodes, machine-template-hash: "1849"}
  finalizers: [machine-delete-finalizer, machine-node-delete-finalizer]
  ownerReferences: [{kind: MachineSet, name: nodes-5d8f}]
spec:
  metadata: {name: nodes-5d8f-q7w4z}
  versions: {kubelet: 1.33.2}
  providerSpec:
    value: {operatingSystem: ubuntu, cloudProvider: hetzner, cloudProviderSpec: {token: s3cret-hetzner, serverType: cx32}}
status: {nodeRef: {name: nodes-5d8f-q7w4z}}
---
apiVersion: v1
kind: Node
metadata: {name: nodes-5d8f-q7w4z}
spec: {providerID: "hcloud://4711"}
