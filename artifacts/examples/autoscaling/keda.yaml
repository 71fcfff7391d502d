# Keeps the deployment "workers" about 70% requested, and scales it to zero once it has had no pods for ten minutes.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: workers
  namespace: default
spec:
  scaleTargetRef:
    apiVersion: machine.remuda.io/v1beta1
    kind: MachineDeployment
    name: workers
  minReplicaCount: 0
  maxReplicaCount: 20
  cooldownPeriod: 600
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        query: max(remuda_pool_requested_machines{namespace="default",kind="MachineDeployment",pool="workers"})
        threshold: "0.7"
        # Otherwise KEDA takes a missing metric for zero, and empties the pool while Remuda is not scraped.
        ignoreNullValues: "false"
