apiVersion: v1
kind: ServiceAccount
metadata:
  name: remuda-apiserver
  namespace: remuda-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda:apiserver
rules:
  # Admission: namespace lifecycle, webhooks, policies and quota.
  - apiGroups: [""]
    resources: [namespaces, services, resourcequotas]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [resourcequotas/status]
    verbs: [update]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [get, list, watch]
  # A member of Remuda's etcd ends with its Node.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  # Priority and fairness.
  - apiGroups: [flowcontrol.apiserver.k8s.io]
    resources: [flowschemas, prioritylevelconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [flowcontrol.apiserver.k8s.io]
    resources: [flowschemas/status]
    verbs: [patch]
  # The server keeps the CA bundle of its own APIService.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1beta1.machine.remuda.io]
    verbs: [get, patch]
  # It restores the roles for users. Having what they grant spares it the verb escalate.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [remuda-admin, remuda-tenant, remuda-scaler, remuda-viewer, "remuda:class-reader"]
    verbs: [get, create, patch]
  - apiGroups: [machine.remuda.io]
    resources: ["*"]
    verbs: ["*"]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: remuda:apiserver
  namespace: remuda-system
rules:
  # A create cannot be limited to a name.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [remuda-installation, remuda-backup]
    verbs: [get, update]
  # The files that machines fetch as they boot. Only a machine's own request has the key to them.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [remuda-serving-cert, remuda-store-peers]
    verbs: [get, update]
  # The chunks of the backup in the cluster. Naming them keeps the clouds' credentials out of the server's reach.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [
      remuda-backup-a0, remuda-backup-a1, remuda-backup-a2, remuda-backup-a3,
      remuda-backup-a4, remuda-backup-a5, remuda-backup-a6, remuda-backup-a7,
      remuda-backup-a8, remuda-backup-a9, remuda-backup-a10, remuda-backup-a11,
      remuda-backup-a12, remuda-backup-a13, remuda-backup-a14, remuda-backup-a15,
      remuda-backup-b0, remuda-backup-b1, remuda-backup-b2, remuda-backup-b3,
      remuda-backup-b4, remuda-backup-b5, remuda-backup-b6, remuda-backup-b7,
      remuda-backup-b8, remuda-backup-b9, remuda-backup-b10, remuda-backup-b11,
      remuda-backup-b12, remuda-backup-b13, remuda-backup-b14, remuda-backup-b15,
    ]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:apiserver
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:apiserver"}
subjects:
  - {kind: ServiceAccount, name: remuda-apiserver, namespace: remuda-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:apiserver:auth-delegator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: remuda-apiserver, namespace: remuda-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:apiserver
  namespace: remuda-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:apiserver"}
subjects:
  - {kind: ServiceAccount, name: remuda-apiserver, namespace: remuda-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:apiserver:authentication-reader
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "extension-apiserver-authentication-reader"}
subjects:
  - {kind: ServiceAccount, name: remuda-apiserver, namespace: remuda-system}
