# Keeps the deployment "workers" about 70% requested. It needs the rule in prometheus-adapter.values.yaml.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: workers
spec:
  scaleTargetRef:
    apiVersion: machine.remuda.io/v1beta1
    kind: MachineDeployment
    name: workers
  minReplicas: 1
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric:
          name: remuda_pool_requested_machines
          selector:
            matchLabels: {kind: MachineDeployment, pool: workers}
        target: {type: AverageValue, averageValue: 700m}
