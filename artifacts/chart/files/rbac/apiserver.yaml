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
    resourceNames: [remuda-installation]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [remuda-serving-cert]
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
