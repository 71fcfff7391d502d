image:
  # The name under which `make image` builds it. Set this to where you have pushed it.
  repository: localhost/remuda
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in remuda-system.
  pullSecrets: []

storage:
  # embedded: each API server contains a member of Remuda's etcd.
  # external: the API servers use an etcd that you run.
  mode: embedded
  embedded:
    # nodes: a member on the disk of each control-plane Node. It needs the privileged Pod Security level.
    # claims: members on PersistentVolumeClaims.
    # The default is claims if members, storageClass, existingClaim or node is set, or if Helm finds the claim
    # remuda-store of an earlier install. Otherwise it is nodes.
    placement: ""
    # The port on which the members reach each other.
    peerPort: 10262
    # With nodes, the directory on each Node. It is created if it is missing.
    hostPath: /var/lib/remuda-store
    # With claims, 1 or 3. The default is 1.
    members: null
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
  # Only for an external etcd. The default is 2.
  replicas: null
  port: 10260
  extraArgs: []
  # For the files that extraArgs name, such as an audit policy, encryption keys or a folder for snapshots.
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}

controllerManager:
  # The default is 2, or 1 if Remuda's etcd is on a single claim.
  replicas: null
  port: 10261
  extraArgs: []
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}

# For a cluster whose pod network is not up yet, or that kube-apiserver cannot reach.
# The namespace then needs the privileged Pod Security level. API servers on the Nodes' disks always use the host's network.
hostNetwork: false
# Default uses the node's resolver, so that Remuda starts without cluster DNS.
dnsPolicy: Default
priorityClassName: system-cluster-critical
nodeSelector: {}
# The default spreads replicas, and requires control-plane Nodes with the placement nodes. Otherwise it prefers them.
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
  # A PodMonitor and a PrometheusRule for the Prometheus operator, and a ServiceAccount that may read the metrics.
  prometheus: false
  # The port on which the controller-manager serves its metrics.
  port: 10263
  # A ConfigMap with the label grafana_dashboard.
  grafana: false
  # Labels by which your Prometheus selects these objects.
  labels: {}
