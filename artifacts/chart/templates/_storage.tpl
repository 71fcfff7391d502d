{{/*
Where Remuda's etcd is: nodes, claims or external. An installation that has a claim stays on it, also if no value
says so, as none does after a default install of v0.1.0.
*/}}
{{- define "remuda.placement" -}}
{{- $embedded := .Values.storage.embedded }}
{{- if eq .Values.storage.mode "external" }}external
{{- else if $embedded.placement }}{{ $embedded.placement }}
{{- else if or $embedded.storageClass $embedded.existingClaim $embedded.node $embedded.members }}claims
{{- else if lookup "v1" "PersistentVolumeClaim" "remuda-system" "remuda-store" }}claims
{{- else }}nodes
{{- end }}
{{- end }}

{{/* The kind that runs the API server. */}}
{{- define "remuda.workload" -}}
{{- $placement := include "remuda.placement" . }}
{{- if eq $placement "nodes" }}DaemonSet
{{- else if and (eq $placement "claims") (gt (int .Values.storage.embedded.members) 1) }}StatefulSet
{{- else }}Deployment
{{- end }}
{{- end }}

{{/* Not empty if there is one member, which has no peers. */}}
{{- define "remuda.single" -}}
{{- if and (eq .Values.storage.mode "embedded") (eq (include "remuda.workload" .) "Deployment") }}true{{ end }}
{{- end }}

{{/* The annotations of an object that contains data, which neither an uninstall nor a prune may delete. */}}
{{- define "remuda.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{- define "remuda.openshift" -}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end }}
{{- end }}
