{{- /* Remuda always runs in remuda-system. A release that is recorded elsewhere has to create it. */}}
{{- if ne .Release.Namespace "remuda-system" }}
apiVersion: v1
kind: Namespace
metadata:
  name: remuda-system
  labels:
    pod-security.kubernetes.io/enforce: {{ or .Values.hostNetwork (eq (include "remuda.placement" .) "nodes") | ternary "privileged" "restricted" }}
  annotations:
    # It contains the installation's identity, its backup and the clouds' credentials.
    {{- include "remuda.keep" . | nindent 4 }}
{{- end }}
