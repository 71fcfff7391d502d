# Bind it with a ClusterRoleBinding. A RoleBinding is deleted with its namespace, whose Machines would keep the hook.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hook-controller
rules:
  - apiGroups: [machine.remuda.io]
    resources: [machines]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, patch]
