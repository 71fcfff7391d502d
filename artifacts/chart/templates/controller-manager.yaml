{{- $server := .Values.controllerManager }}
{{- $metricsPort := .Values.monitoring.port | default 10263 }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: remuda-controller-manager
  namespace: remuda-system
  labels:
    {{- include "remuda.selector" "controller-manager" | nindent 4 }}
spec:
  replicas: {{ include "remuda.replicas" (list . $server) }}
  strategy:
    {{- include "remuda.rollingUpdate" . | nindent 4 }}
  selector:
    matchLabels:
      {{- include "remuda.selector" "controller-manager" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "remuda.selector" "controller-manager" | nindent 8 }}
    spec:
      {{- include "remuda.pod" (list . "controller-manager") | nindent 6 }}
      containers:
        - {{ include "remuda.container" (list . "controller-manager") | indent 10 | trim }}
          args:
            - --health-bind-address=:{{ $server.port }}
            - --metrics-bind-address=:{{ $metricsPort }}
            {{- range $server.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ $server.port }}}
            - {name: metrics, containerPort: {{ $metricsPort }}}
          livenessProbe:
            httpGet: {port: http, path: /healthz}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {port: http, path: /readyz}
            periodSeconds: 3
            timeoutSeconds: 10
          resources:
            {{- toYaml $server.resources | nindent 12 }}
          {{- with $server.extraVolumeMounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $server.extraVolumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
---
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
      {{- include "remuda.selector" "controller-manager" | nindent 6 }}
