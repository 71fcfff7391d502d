image:
  # The name under which `make image` builds it. Set this to where you have pushed it.
  repository: localhost/remuda
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in remuda-system.
  pullSecrets: []

storage:
  # embedded: one API server, with etcd inside it, on a volume.
  # external: several API servers on an etcd that you run.
  mode: embedded
  embedded:
    size: 10Gi
    # At most one of storageClass, existingClaim and node. With none, the default StorageClass is used.
    storageClass: ""
    existingClaim: ""
    # The kubernetes.io/hostname label of a Node on which the chart creates a local PersistentVolume. path must exist there.
    node: ""
    path: /var/lib/remuda
    snapshotInterval: 1h
    snapshotsKept: 24
  external:
    endpoints: []
    prefix: /remuda
    # A Secret in remuda-system with ca.crt, tls.crt and tls.key.
    tlsSecret: ""

apiserver:
  # The default is 1 with embedded storage, which allows no more, and 2 with external.
  replicas: null
  port: 10260
  extraArgs: []
  # For the files that extraArgs name, such as an audit policy, encryption keys or a folder for snapshots.
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}

controllerManager:
  # The default is 1 with embedded storage, and 2 with external.
  replicas: null
  port: 10261
  extraArgs: []
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}

# For a cluster whose pod network is not up yet, or that kube-apiserver cannot reach.
# The namespace then needs the privileged Pod Security level.
hostNetwork: false
# Default uses the node's resolver, so that Remuda starts without cluster DNS.
dnsPolicy: Default
priorityClassName: system-cluster-critical
nodeSelector: {}
# The default prefers control-plane nodes, and spreads replicas.
affinity: {}
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
  - {key: CriticalAddonsOnly, operator: Exists}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

rbac:
  # Add Remuda's namespaced kinds to the cluster's roles view, edit and admin. Using a class still needs its own grant.
  aggregateToDefaultRoles: false

certManager:
  # Have cert-manager issue the serving certificate. Otherwise Remuda issues and rotates its own.
  enabled: false
  # The default is a self-signed CA that the chart creates.
  issuerRef: {}

monitoring:
  # A PodMonitor and a PrometheusRule for the Prometheus operator. This opens the API server's /metrics to anonymous readers.
  prometheus: false
  # A ConfigMap with the label grafana_dashboard.
  grafana: false
  # Labels by which your Prometheus selects these objects.
  labels: {}
