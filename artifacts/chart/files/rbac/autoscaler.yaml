# What the autoscaler reads, beside what a drain does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda:autoscaler
rules:
  # To report one that scales the same pool as a MachineAutoscaler.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  # To tell in which zones a pod's volumes are.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  # To tell how many volumes, and which devices, a Node has for pods.
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:autoscaler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:autoscaler"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
