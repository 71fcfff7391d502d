{{- $server := .Values.apiserver }}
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
