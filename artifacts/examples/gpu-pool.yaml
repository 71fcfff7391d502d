# Up to four GPU machines, and none while no pod asks for a GPU. It needs a ClusterAutoscaler, and the GPU's driver
# and device plugin, which must tolerate the taint.
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata:
  name: gpu
spec:
  template:
    spec:
      account: simulated
      provider:
        simulated: {size: gpu}
      node:
        # Other pods stay off these machines, and so never keep one running.
        taints:
          - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
        # Installing a driver takes a while.
        startupTimeout: 30m
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineAutoscaler
metadata:
  name: gpu
spec:
  scaleTargetRef: {kind: MachineDeployment, name: gpu}
  minReplicas: 0
  maxReplicas: 4
