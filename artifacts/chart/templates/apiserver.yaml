{{- $server := .Values.apiserver }}
{{- $storage := .Values.storage }}
{{- $embedded := eq $storage.mode "embedded" }}
{{- $workload := include "remuda.workload" . }}
{{- $peerPort := $storage.embedded.peerPort | default 10262 }}
apiVersion: apps/v1
kind: {{ $workload }}
metadata:
  name: remuda-apiserver
  namespace: remuda-system
  labels:
    {{- include "remuda.selector" "apiserver" | nindent 4 }}
spec:
  {{- if eq $workload "DaemonSet" }}
  minReadySeconds: 5
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  {{- else if eq $workload "StatefulSet" }}
  replicas: {{ $storage.embedded.members }}
  minReadySeconds: 5
  serviceName: remuda-apiserver
  # No member is ready until a majority runs.
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata:
        name: store
        annotations:
          {{- include "remuda.keep" . | nindent 10 }}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: {{ $storage.embedded.size | quote }}
        {{- with $storage.embedded.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- else }}
  replicas: {{ include "remuda.replicas" (list . $server) }}
  strategy:
    {{- if $embedded }}
    type: Recreate
    {{- else }}
    {{- include "remuda.rollingUpdate" . | nindent 4 }}
    {{- end }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "remuda.selector" "apiserver" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "remuda.selector" "apiserver" | nindent 8 }}
    spec:
      {{- include "remuda.pod" (list . "apiserver") | nindent 6 }}
      {{- if eq $workload "DaemonSet" }}
      # The kubelet creates the directory for root, and the server does not run as root.
      initContainers:
        - name: prepare-data-dir
          {{- include "remuda.image" . | nindent 10 }}
          command: [/remuda-apiserver, prepare-data-dir, /var/lib/remuda]
          args:
            - --user={{ .Values.podSecurityContext.runAsUser | default 65532 | int }}
            - --group={{ .Values.podSecurityContext.runAsGroup | default 65532 | int }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          resources:
            {{- toYaml $server.resources | nindent 12 }}
          volumeMounts:
            - {name: store, mountPath: /var/lib/remuda}
      {{- end }}
      containers:
        - {{ include "remuda.container" (list . "apiserver") | indent 10 | trim }}
          args:
            - --secure-port={{ $server.port }}
            {{- if $embedded }}
            - --data-dir=/var/lib/remuda
            - {{ printf "--snapshot-interval=%s" $storage.embedded.snapshotInterval | quote }}
            - --snapshots-kept={{ $storage.embedded.snapshotsKept }}
            {{- else }}
            - {{ printf "--etcd-servers=%s" (join "," $storage.external.endpoints) | quote }}
            - {{ printf "--etcd-prefix=%s" $storage.external.prefix | quote }}
            {{- if $storage.external.tlsSecret }}
            - --etcd-cafile=/etc/remuda/etcd/ca.crt
            - --etcd-certfile=/etc/remuda/etcd/tls.crt
            - --etcd-keyfile=/etc/remuda/etcd/tls.key
            {{- end }}
            {{- end }}
            {{- if eq $workload "DaemonSet" }}
            - --node-name=$(NODE_NAME)
            - --store-peer-host=$(NODE_ADDRESS)
            - --store-peer-port={{ $peerPort }}
            {{- else if eq $workload "StatefulSet" }}
            - --store-member=$(POD_NAME)
            - --store-peer-service=$(POD_NAME)
            - --store-peer-port={{ $peerPort }}
            {{- end }}
            {{- if not (include "remuda.single" .) }}
            {{- /* It serves on until the Service has turned to the other replicas. */}}
            - --shutdown-delay-duration=5s
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - --tls-cert-file=/etc/remuda/serving/tls.crt
            - --tls-private-key-file=/etc/remuda/serving/tls.key
            {{- end }}
            {{- range $server.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if eq $workload "DaemonSet" }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          {{- else if eq $workload "StatefulSet" }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          {{- end }}
          ports:
            - {name: https, containerPort: {{ $server.port }}}
            {{- if ne $workload "Deployment" }}
            - {name: peer, containerPort: {{ $peerPort }}}
            {{- end }}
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
            {{- toYaml $server.resources | nindent 12 }}
          volumeMounts:
            {{- if $embedded }}
            - {name: store, mountPath: /var/lib/remuda}
            {{- else if $storage.external.tlsSecret }}
            - {name: etcd, mountPath: /etc/remuda/etcd, readOnly: true}
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - {name: serving, mountPath: /etc/remuda/serving, readOnly: true}
            {{- end }}
            {{- with $server.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- with $server.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if eq $workload "DaemonSet" }}
        - name: store
          hostPath: {path: {{ $storage.embedded.hostPath | default "/var/lib/remuda-store" | quote }}, type: DirectoryOrCreate}
        {{- else if eq $workload "StatefulSet" }}
        {{- else if $embedded }}
        - name: store
          persistentVolumeClaim: {claimName: {{ $storage.embedded.existingClaim | default "remuda-store" | quote }}}
        {{- else if $storage.external.tlsSecret }}
        - name: etcd
          secret: {secretName: {{ $storage.external.tlsSecret | quote }}}
        {{- end }}
        {{- if .Values.certManager.enabled }}
        - name: serving
          secret: {secretName: remuda-apiserver-tls}
        {{- end }}
{{- /* A drain does not evict the pods of a DaemonSet. */}}
{{- if ne $workload "DaemonSet" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: remuda-apiserver
  namespace: remuda-system
spec:
  {{- /* On a local volume the pod can run nowhere else, and losing the Node would lose Remuda's etcd. */}}
  maxUnavailable: {{ and $embedded (ne $storage.embedded.node "") | ternary 0 1 }}
  selector:
    matchLabels:
      {{- include "remuda.selector" "apiserver" | nindent 6 }}
{{- end }}
{{- if eq $workload "StatefulSet" }}
{{- range until (int $storage.embedded.members) }}
---
# A member's address, which outlives its pod and needs no DNS.
apiVersion: v1
kind: Service
metadata:
  name: remuda-apiserver-{{ . }}
  namespace: remuda-system
spec:
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: remuda-apiserver-{{ . }}
  ports:
    - {name: peer, port: {{ $peerPort }}, targetPort: peer}
{{- end }}
{{- end }}
