{{- $server := .Values.apiserver }}
{{- $storage := .Values.storage }}
{{- $embedded := eq $storage.mode "embedded" }}
{{- $replicas := include "remuda.replicas" (list . $server) | int }}
{{- if and $embedded (gt $replicas 1) }}
{{- fail "apiserver.replicas above 1 needs storage.mode=external: each replica would have an etcd of its own" }}
{{- end }}
{{- if and (not $embedded) (not $storage.external.endpoints) }}
{{- fail "storage.mode=external needs storage.external.endpoints" }}
{{- end }}
{{- if and $embedded $storage.external.endpoints }}
{{- fail "storage.external.endpoints needs storage.mode=external" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: remuda-apiserver
  namespace: remuda-system
  labels:
    {{- include "remuda.selector" "apiserver" | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  strategy:
    {{- if $embedded }}
    type: Recreate
    {{- else }}
    {{- include "remuda.rollingUpdate" . | nindent 4 }}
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
            {{- /* It serves on until the Service has turned to the other replicas. */}}
            - --shutdown-delay-duration=5s
            {{- if $storage.external.tlsSecret }}
            - --etcd-cafile=/etc/remuda/etcd/ca.crt
            - --etcd-certfile=/etc/remuda/etcd/tls.crt
            - --etcd-keyfile=/etc/remuda/etcd/tls.key
            {{- end }}
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - --tls-cert-file=/etc/remuda/serving/tls.crt
            - --tls-private-key-file=/etc/remuda/serving/tls.key
            {{- end }}
            {{- if .Values.monitoring.prometheus }}
            - --authorization-always-allow-paths=/healthz,/readyz,/livez,/metrics
            {{- end }}
            {{- range $server.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ $server.port }}}
          startupProbe:
            httpGet: {scheme: HTTPS, port: https, path: "/livez?exclude=etcd"}
            periodSeconds: 2
            failureThreshold: 150
          # A restart does not cure an external etcd.
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: "/livez?exclude=etcd"}
            timeoutSeconds: 10
            failureThreshold: 6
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
        {{- if $embedded }}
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
---
apiVersion: v1
kind: Service
metadata:
  name: remuda-apiserver
  namespace: remuda-system
spec:
  selector:
    {{- include "remuda.selector" "apiserver" | nindent 4 }}
  ports:
    - {name: https, port: {{ $server.port }}, targetPort: https}
---
# caBundle is left out: it is filled in at run time, so there is nothing for a GitOps tool to fight over.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.machine.remuda.io
  {{- if .Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: remuda-system/remuda-apiserver
  {{- end }}
spec:
  group: machine.remuda.io
  version: v1beta1
  # Below the 1000 of custom resources, so that a name such as machines keeps reaching theirs.
  groupPriorityMinimum: 10
  versionPriority: 15
  service: {namespace: remuda-system, name: remuda-apiserver, port: {{ $server.port }}}
