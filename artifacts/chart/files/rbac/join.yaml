apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda:join
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client-kubelet, kubernetes.io/kubelet-serving]
    verbs: [approve]
  # The addresses for which no kubelet gets a certificate, and the cluster's DNS.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kubernetes]
    verbs: [get]
  # A Machine's own user data, in the Machine's namespace.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  # The warning that the cluster approves every bootstrap token.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [list, watch]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:join
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:join"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: remuda:bootstrap-tokens
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, update, patch, delete]
  # The cluster's DNS address and domain.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubelet-config]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:bootstrap-tokens
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:bootstrap-tokens"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: remuda:cluster-info
  namespace: kube-public
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-info]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:cluster-info
  namespace: kube-public
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:cluster-info"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
# A token may ask for a certificate. Remuda, and not the cluster, approves it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:node-bootstrapper
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-bootstrapper"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:remuda"}
---
# The server answers only the token of the Machine concerned.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda:boot-reporter
rules:
  - apiGroups: [machine.remuda.io]
    resources: [machines/bootfiles, machines/bootreport]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:boot-reporter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:boot-reporter"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:remuda"}
---
# The cluster renews a kubelet's client certificate, under the name that it already has.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:node-client-renewal
  annotations:
    # Nodes that outlive an uninstall still need it.
    helm.sh/resource-policy: keep
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: remuda:join-commands
  namespace: remuda-system
rules:
  # The files that a machine fetches as it boots, and the join command of a Host without SSH.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:join-commands
  namespace: remuda-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:join-commands"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
