{{- if .Values.rbac.aggregateToDefaultRoles }}
# Kubernetes includes view in edit, and edit in admin. Neither role has the verb use.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda:aggregate-to-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [machine.remuda.io]
    resources: [machines, machinesets, machinedeployments, machinehealthchecks, machineautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [machine.remuda.io]
    resources: [machinerecords]
    verbs: [get, list]
  - apiGroups: [machine.remuda.io]
    resources:
      - machines/log
      - machines/status
      - machinesets/status
      - machinesets/scale
      - machinedeployments/status
      - machinedeployments/scale
      - machinehealthchecks/status
      - machineautoscalers/status
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda:aggregate-to-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  {{- range splitList "\n---\n" (.Files.Get "files/rbac/user-roles.yaml") }}
  {{- $role := fromYaml . }}
  {{- if eq $role.metadata.name "remuda-tenant" }}
  {{- toYaml $role.rules | nindent 2 }}
  {{- end }}
  {{- end }}
{{- end }}
