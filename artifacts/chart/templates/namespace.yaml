{{- /* Remuda always runs in remuda-system. A release that is recorded elsewhere has to create it. */}}
{{- if ne .Release.Namespace "remuda-system" }}
apiVersion: v1
kind: Namespace
metadata:
  name: remuda-system
  labels:
    pod-security.kubernetes.io/enforce: {{ .Values.hostNetwork | ternary "privileged" "restricted" }}
  annotations:
    # It contains etcd's volume, the installation's identity and the clouds' credentials.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}
