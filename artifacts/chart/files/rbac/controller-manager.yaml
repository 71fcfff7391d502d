apiVersion: v1
kind: ServiceAccount
metadata:
  name: remuda-controller-manager
  namespace: remuda-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda:controller-manager
rules:
  - apiGroups: [machine.remuda.io]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [machine.remuda.io]
    resources: ["*/status", "*/scale", machinedeployments, cloudaccounts]
    verbs: [update, patch]
  - apiGroups: [machine.remuda.io]
    resources: [machines, machinesets, ipclaims]
    verbs: [create, update, patch, delete]
  - apiGroups: [machine.remuda.io]
    resources: ["*/remove", machines/reboot, machines/replace, controlplanemachinesets, fleetconfigs, operatingsystemprofiles]
    verbs: [create]
  # It creates what a pool's author was allowed to ask for. It lacks adopt, so quarantine applies to it.
  - apiGroups: [machine.remuda.io]
    resources: [machineclasses, cloudaccounts]
    verbs: [use]
  - apiGroups: [machine.remuda.io]
    resources: [machines]
    verbs: [privileged]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, update, patch, delete]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # To say what the deletion of a namespace waits for.
  - apiGroups: [""]
    resources: [namespaces/status]
    verbs: [patch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # A pool that a quota blocks continues when the quota changes.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [get, list, watch]
  # It asks who reads its metrics, and whether they may.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Draining.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: remuda:controller-manager
  namespace: remuda-system
rules:
  # Cloud credentials, which get a finalizer while Machines need them, and the key for the digests of Secrets.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  # Tokens for accounts that use workload identity.
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [remuda-controller-manager]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:controller-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:controller-manager"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:controller-manager
  namespace: remuda-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:controller-manager"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
