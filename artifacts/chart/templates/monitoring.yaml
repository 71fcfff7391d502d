{{- if .Values.monitoring.prometheus }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: remuda
  namespace: remuda-system
  labels:
    {{- toYaml .Values.monitoring.labels | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/part-of: remuda
  podMetricsEndpoints:
    # The certificates do not name the pods' addresses. The token is good for nothing but metrics.
    - port: metrics
      scheme: https
      tlsConfig: {insecureSkipVerify: true}
      authorization:
        credentials: {name: remuda-metrics, key: token}
      # The label namespace is the Machine's, and not the pod's.
      honorLabels: true
    - port: https
      scheme: https
      tlsConfig: {insecureSkipVerify: true}
      authorization:
        credentials: {name: remuda-metrics, key: token}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: remuda-metrics
  namespace: remuda-system
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: remuda-metrics
  namespace: remuda-system
  annotations:
    kubernetes.io/service-account.name: remuda-metrics
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda:metrics
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:metrics
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:metrics"}
subjects:
  - {kind: ServiceAccount, name: remuda-metrics, namespace: remuda-system}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: remuda
  namespace: remuda-system
  labels:
    {{- toYaml .Values.monitoring.labels | nindent 4 }}
spec:
  {{- .Files.Get "files/monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.grafana }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: remuda-dashboard
  namespace: remuda-system
  labels:
    grafana_dashboard: "1"
data:
  remuda.json: |
    {{- .Files.Get "files/monitoring/dashboard.json" | nindent 4 }}
{{- end }}
