{{/* Takes the name of a server. */}}
{{- define "remuda.selector" -}}
app.kubernetes.io/name: remuda-{{ . }}
app.kubernetes.io/part-of: remuda
{{- end }}

{{/* Takes (list $ values-of-a-server). Zero is a number that someone may mean. */}}
{{- define "remuda.replicas" -}}
{{- $replicas := (index . 1).replicas }}
{{- if kindIs "invalid" $replicas }}{{ include "remuda.single" (first .) | empty | ternary 2 1 }}{{ else }}{{ int $replicas }}{{ end }}
{{- end }}

{{/* What both servers' pods have in common. Takes (list $ name-of-a-server). */}}
{{- define "remuda.pod" -}}
{{- $values := (first .).Values }}
{{- $server := index . 1 }}
{{- $workload := include "remuda.workload" (first .) }}
{{- $member := and (eq $server "apiserver") (ne $workload "Deployment") -}}
serviceAccountName: remuda-{{ $server }}
priorityClassName: {{ $values.priorityClassName | quote }}
hostNetwork: {{ or $values.hostNetwork (and $member (eq $workload "DaemonSet")) }}
dnsPolicy: {{ $values.dnsPolicy }}
securityContext:
  {{- /* OpenShift assigns the IDs itself, and rejects the chart's. */}}
  {{- if and (include "remuda.openshift" (first .)) (eq (int $values.podSecurityContext.runAsUser) 65532) }}
  {{- omit $values.podSecurityContext "runAsUser" "runAsGroup" "fsGroup" | toYaml | nindent 2 }}
  {{- else }}
  {{- toYaml $values.podSecurityContext | nindent 2 }}
  {{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with $values.nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
tolerations:
  {{- toYaml $values.tolerations | nindent 2 }}
affinity:
  {{- with $values.affinity }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  nodeAffinity:
    {{- if eq $workload "DaemonSet" }}
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: node-role.kubernetes.io/control-plane, operator: Exists}
    {{- else }}
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
            - {key: node-role.kubernetes.io/control-plane, operator: Exists}
    {{- end }}
  {{- if not $member }}
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels:
              {{- include "remuda.selector" $server | nindent 14 }}
  {{- else if eq $workload "StatefulSet" }}
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels:
            {{- include "remuda.selector" $server | nindent 12 }}
  {{- end }}
  {{- end }}
{{- end }}

{{- define "remuda.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* What both servers' containers have in common. Takes (list $ name-of-a-server). */}}
{{- define "remuda.container" -}}
{{- $root := first . -}}
name: {{ index . 1 }}
{{ include "remuda.image" $root }}
command: [/remuda-{{ index . 1 }}]
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* With host networking a new pod cannot start beside the old one, which occupies its port. */}}
{{- define "remuda.rollingUpdate" -}}
type: RollingUpdate
rollingUpdate: {maxSurge: {{ .Values.hostNetwork | ternary 0 1 }}, maxUnavailable: {{ .Values.hostNetwork | ternary 1 0 }}}
{{- end }}
