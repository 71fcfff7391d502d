{{/* Takes the name of a server. */}}
{{- define "remuda.selector" -}}
app.kubernetes.io/name: remuda-{{ . }}
app.kubernetes.io/part-of: remuda
{{- end }}

{{/* Takes (list $ values-of-a-server). Zero is a number that someone may mean. */}}
{{- define "remuda.replicas" -}}
{{- $replicas := (index . 1).replicas }}
{{- if kindIs "invalid" $replicas }}{{ eq (first .).Values.storage.mode "external" | ternary 2 1 }}{{ else }}{{ int $replicas }}{{ end }}
{{- end }}

{{/* What both servers' pods have in common. Takes (list $ name-of-a-server). */}}
{{- define "remuda.pod" -}}
{{- $values := (first .).Values }}
{{- $server := index . 1 -}}
serviceAccountName: remuda-{{ $server }}
priorityClassName: {{ $values.priorityClassName | quote }}
hostNetwork: {{ $values.hostNetwork }}
dnsPolicy: {{ $values.dnsPolicy }}
securityContext:
  {{- toYaml $values.podSecurityContext | nindent 2 }}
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
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
            - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels:
              {{- include "remuda.selector" $server | nindent 14 }}
  {{- end }}
{{- end }}

{{/* What both servers' containers have in common. Takes (list $ name-of-a-server). */}}
{{- define "remuda.container" -}}
{{- $root := first . -}}
name: {{ index . 1 }}
image: {{ printf "%s:%s" $root.Values.image.repository ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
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
