# A remediation operator lets health checks read its templates, and create, get and delete its
# requests, with a ClusterRole that has the label below. Until one does, this role allows nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda:remediation
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        machine.remuda.io/aggregate-to-remediation: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:remediation
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:remediation"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
# Before a remediation, the short-circuit reads the Nodes' leases to see whether many are unreachable.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: remuda:brake
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:brake
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:brake"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
