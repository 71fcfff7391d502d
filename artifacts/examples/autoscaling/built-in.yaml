# Pending pods of this namespace grow the deployment "elastic" from zero, and idle machines are removed again.
apiVersion: machine.remuda.io/v1beta1
kind: ClusterAutoscaler
metadata:
  name: default
spec:
  resourceLimits:
    maxNodesTotal: 50
    cores: {max: 400}
    memory: {max: 1600}  # GiB
  scaleDown:
    delayAfterAdd: 5m
    unneededTime: 5m
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata:
  name: elastic
spec:
  # No replicas here, so that applying this file again does not undo the autoscaler's work.
  zones:
    - name: a
      provider: {simulated: {zone: a}}
    - name: b
      provider: {simulated: {zone: b}}
  template:
    spec:
      account: simulated
      provider:
        simulated: {size: medium}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineAutoscaler
metadata:
  name: elastic
spec:
  scaleTargetRef: {kind: MachineDeployment, name: elastic}
  minReplicas: 0
  maxReplicas: 10
