{{- /* Rejects values that contradict each other, and an install that could not start. It renders nothing. */}}
{{- $storage := .Values.storage }}
{{- $embedded := $storage.embedded }}
{{- $placement := include "remuda.placement" . }}
{{- $volumes := compact (list $embedded.storageClass $embedded.existingClaim $embedded.node) }}

{{- if eq $placement "external" }}
{{- if not $storage.external.endpoints }}
{{- fail "storage.mode=external needs storage.external.endpoints" }}
{{- end }}
{{- else if $storage.external.endpoints }}
{{- fail "storage.external.endpoints needs storage.mode=external" }}
{{- else if gt (int .Values.apiserver.replicas) 1 }}
{{- fail "apiserver.replicas above 1 needs storage.mode=external; the embedded etcd has an API server on each control-plane Node, or storage.embedded.members of them" }}
{{- else if gt (len $volumes) 1 }}
{{- fail "give at most one of storage.embedded.storageClass, existingClaim and node" }}
{{- else if and (eq $placement "nodes") (or $volumes $embedded.members) }}
{{- fail "storage.embedded.storageClass, existingClaim, node and members need storage.embedded.placement=claims" }}
{{- else if and (gt (int $embedded.members) 1) (or $embedded.existingClaim $embedded.node) }}
{{- fail "storage.embedded.existingClaim and node are for one member; with storage.embedded.members=3, give storage.embedded.storageClass" }}
{{- end }}

{{- $instead := "set storage.embedded.placement=claims to keep Remuda's etcd on a volume" }}
{{- if and (eq $placement "nodes") (include "remuda.openshift" .) }}
{{- fail (print "OpenShift does not let pods use a Node's disk; " $instead) }}
{{- end }}

{{- /* The rest needs a cluster, which helm template does not see. */}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
{{- $namespace := lookup "v1" "Namespace" "" "remuda-system" }}
{{- $level := dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "privileged" $namespace }}
{{- $ours := and (ne .Release.Namespace "remuda-system") .Release.IsUpgrade }}

{{- if eq $placement "nodes" }}
{{- if and (ne $level "privileged") (not $ours) }}
{{- fail (printf "the namespace remuda-system enforces the %s Pod Security level, which does not let pods use a Node's disk; allow privileged, or %s" $level $instead) }}
{{- end }}
{{- $found := false }}
{{- range (lookup "v1" "Node" "" "").items }}
{{- $labels := .metadata.labels | default dict }}
{{- $fits := hasKey $labels "node-role.kubernetes.io/control-plane" }}
{{- range $key, $value := $.Values.nodeSelector }}
{{- $fits = and $fits (eq (get $labels $key) $value) }}
{{- end }}
{{- $found = or $found $fits }}
{{- end }}
{{- if not (or $found .Values.affinity) }}
{{- fail (print "no Node has the label node-role.kubernetes.io/control-plane" (empty .Values.nodeSelector | ternary "" " and those of nodeSelector") "; " $instead) }}
{{- end }}

{{- else if and (eq $placement "claims") $embedded.existingClaim }}
{{- if not (lookup "v1" "PersistentVolumeClaim" "remuda-system" $embedded.existingClaim) }}
{{- fail (printf "the namespace remuda-system has no claim %s; create it, or correct storage.embedded.existingClaim" $embedded.existingClaim) }}
{{- end }}

{{- else if and (eq $placement "claims") (not (lookup "v1" "PersistentVolumeClaim" "remuda-system" (include "remuda.single" . | empty | ternary "store-remuda-apiserver-0" "remuda-store"))) }}
{{- $found := false }}
{{- if $embedded.node }}
{{- range (lookup "v1" "Node" "" "").items }}
{{- $found = or $found (eq (dig "metadata" "labels" "kubernetes.io/hostname" "" .) $embedded.node) }}
{{- end }}
{{- if not $found }}
{{- fail (printf "no Node has the label kubernetes.io/hostname=%s; correct storage.embedded.node" $embedded.node) }}
{{- end }}
{{- else }}
{{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
{{- $default := eq (dig "metadata" "annotations" "storageclass.kubernetes.io/is-default-class" "" .) "true" }}
{{- $found = or $found (empty $embedded.storageClass | ternary $default (eq .metadata.name $embedded.storageClass)) }}
{{- end }}
{{- if not $found }}
{{- range (lookup "v1" "PersistentVolume" "" "").items }}
{{- $found = or $found (and (eq (dig "status" "phase" "" .) "Available") (eq (dig "spec" "storageClassName" "" .) $embedded.storageClass)) }}
{{- end }}
{{- end }}
{{- if not $found }}
{{- fail (printf "the cluster has no %s; set storage.embedded.storageClass to one that it has" (empty $embedded.storageClass | ternary "default StorageClass" (print "StorageClass " $embedded.storageClass))) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
