# Generated from artifacts/chart by hack/update-manifest.sh. Do not edit.
---
# Source: remuda/templates/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: remuda-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    # It contains the installation's identity, its backup and the clouds' credentials.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
---
# Source: remuda/templates/storage.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: remuda-store
  namespace: remuda-system
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: "10Gi"
---
# Source: remuda/templates/apiserver.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: remuda-apiserver
  namespace: remuda-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: remuda-apiserver
      app.kubernetes.io/part-of: remuda
---
# Source: remuda/templates/apiserver.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: remuda-apiserver
  namespace: remuda-system
  labels:
    app.kubernetes.io/name: remuda-apiserver
    app.kubernetes.io/part-of: remuda
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: remuda-apiserver
      app.kubernetes.io/part-of: remuda
  template:
    metadata:
      labels:
        app.kubernetes.io/name: remuda-apiserver
        app.kubernetes.io/part-of: remuda
    spec:
      serviceAccountName: remuda-apiserver
      priorityClassName: "system-cluster-critical"
      hostNetwork: false
      dnsPolicy: Default
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/master
          operator: Exists
        - effect: NoSchedule
          key: node.kubernetes.io/not-ready
          operator: Exists
        - effect: NoSchedule
          key: node.cloudprovider.kubernetes.io/uninitialized
          operator: Exists
        - key: CriticalAddonsOnly
          operator: Exists
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: remuda-apiserver
                    app.kubernetes.io/part-of: remuda
      containers:
        - name: apiserver
          image: "localhost/remuda:v0.2.0"
          imagePullPolicy: IfNotPresent
          command: [/remuda-apiserver]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - --secure-port=10260
            - --data-dir=/var/lib/remuda
            - "--snapshot-interval=1h"
            - --snapshots-kept=24
          ports:
            - {name: https, containerPort: 10260}
          # A restart brings no quorum back. The threshold covers a start that loads a large backup.
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: "/livez?exclude=etcd"}
            timeoutSeconds: 10
            failureThreshold: 30
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 3
            timeoutSeconds: 10
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          volumeMounts:
            - {name: store, mountPath: /var/lib/remuda}
      volumes:
        - name: store
          persistentVolumeClaim: {claimName: "remuda-store"}
---
# Source: remuda/templates/controller-manager.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: remuda-controller-manager
  namespace: remuda-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: remuda-controller-manager
      app.kubernetes.io/part-of: remuda
---
# Source: remuda/templates/controller-manager.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: remuda-controller-manager
  namespace: remuda-system
  labels:
    app.kubernetes.io/name: remuda-controller-manager
    app.kubernetes.io/part-of: remuda
spec:
  replicas: 1
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: remuda-controller-manager
      app.kubernetes.io/part-of: remuda
  template:
    metadata:
      labels:
        app.kubernetes.io/name: remuda-controller-manager
        app.kubernetes.io/part-of: remuda
    spec:
      serviceAccountName: remuda-controller-manager
      priorityClassName: "system-cluster-critical"
      hostNetwork: false
      dnsPolicy: Default
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/master
          operator: Exists
        - effect: NoSchedule
          key: node.kubernetes.io/not-ready
          operator: Exists
        - effect: NoSchedule
          key: node.cloudprovider.kubernetes.io/uninitialized
          operator: Exists
        - key: CriticalAddonsOnly
          operator: Exists
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: remuda-controller-manager
                    app.kubernetes.io/part-of: remuda
      containers:
        - name: controller-manager
          image: "localhost/remuda:v0.2.0"
          imagePullPolicy: IfNotPresent
          command: [/remuda-controller-manager]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - --health-bind-address=:10261
            - --metrics-bind-address=:10263
          ports:
            - {name: http, containerPort: 10261}
            - {name: metrics, containerPort: 10263}
          livenessProbe:
            httpGet: {port: http, path: /healthz}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {port: http, path: /readyz}
            periodSeconds: 3
            timeoutSeconds: 10
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
---
# Source: remuda/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: remuda-apiserver
  namespace: remuda-system
spec:
  selector:
    app.kubernetes.io/name: remuda-apiserver
    app.kubernetes.io/part-of: remuda
  ports:
    - {name: https, port: 10260, targetPort: https}
---
# Source: remuda/templates/service.yaml
# caBundle is left out: it is filled in at run time, so there is nothing for a GitOps tool to fight over.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.machine.remuda.io
spec:
  group: machine.remuda.io
  version: v1beta1
  # Below the 1000 of custom resources, so that a name such as machines keeps reaching theirs.
  groupPriorityMinimum: 10
  versionPriority: 15
  service: {namespace: remuda-system, name: remuda-apiserver, port: 10260}
