apiVersion: machine.openshift.io/v1beta1
kind: MachineHealthCheck
metadata:
  name: workers
  namespace: openshift-machine-api
  annotations: {cluster.x-k8s.io/paused: "", machine.openshift.io/remediation-strategy: external-baremetal, team: hay}
spec:
  selector:
    matchExpressions: [{key: machine.openshift.io/instance-type, operator: NotIn, values: [m7i.metal-24xl]}]
  maxUnhealthy: "2"
  nodeStartupTimeout: "0"
  unhealthyConditions:
  - {type: Ready, status: False, timeout: 300s}
  - {type: Terminating, status: "True", timeout: 0s}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineHealthCheck
metadata: {name: all, namespace: lab}
spec:
  selector: {}
  unhealthyConditions: [{type: Ready, status: Unknown, timeout: 8m}]
  remediationTemplate: {apiVersion: repair.example.com/v1, kind: FenceTemplate, name: fence, namespace: repair}
---
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata: {name: workers, namespace: lab}
spec:
  minReplicas: 1
  maxReplicas: 9
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: workers}
---
apiVersion: autoscaling.openshift.io/v1
kind: ClusterAutoscaler
metadata: {name: default}
spec:
  podPriorityThreshold: -5
  maxPodGracePeriod: 120
  maxNodeProvisionTime: 20m
  expanders: [Priority, LeastWaste]
  balanceSimilarNodeGroups: true
  balancingIgnoredLabels: [rack]
  ignoreDaemonsetsUtilization: true
  skipNodesWithLocalStorage: false
  startupTaints: [example.com/warming]
  logVerbosity: 4
  resourceLimits:
    maxNodesTotal: 40
    cores: {min: 8, max: 320}
    memory: {min: 32, max: 1280}
    gpus: [{type: t4, min: 0, max: 4}]
  scaleUp: {newPodScaleUpDelay: 15s}
  scaleDown: {enabled: true, delayAfterAdd: 7m, delayAfterDelete: 1m, delayAfterFailure: 2m, unneededTime: 9m, utilizationThreshold: 0.40, uneededTime: 1m}
