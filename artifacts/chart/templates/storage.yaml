{{- $embedded := .Values.storage.embedded }}
{{- if include "remuda.single" . }}
{{- if not $embedded.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: remuda-store
  namespace: remuda-system
  annotations:
    {{- include "remuda.keep" . | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: {{ $embedded.size | quote }}
  {{- if $embedded.node }}
  storageClassName: ""
  volumeName: remuda-store
  {{- else if $embedded.storageClass }}
  storageClassName: {{ $embedded.storageClass | quote }}
  {{- end }}
{{- end }}
{{- if $embedded.node }}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: remuda-store
  annotations:
    {{- include "remuda.keep" . | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  capacity:
    storage: {{ $embedded.size | quote }}
  persistentVolumeReclaimPolicy: Retain
  claimRef: {namespace: remuda-system, name: remuda-store}
  local:
    path: {{ $embedded.path | quote }}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: kubernetes.io/hostname, operator: In, values: [{{ $embedded.node | quote }}]}
{{- end }}
{{- end }}
