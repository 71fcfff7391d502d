apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: remuda:control-plane
  namespace: kube-system
rules:
  # A machine joins at the version that is given there.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeadm-config]
    verbs: [get, update]
  # kubeadm's add-ons follow an upgrade.
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [kube-proxy]
    verbs: [get, patch]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [coredns]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:control-plane
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:control-plane"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
# What kubeadm join reads with the token of a control-plane Machine.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: remuda:kubeadm-join
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kubeadm-certs]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeadm-config, kubelet-config, kube-proxy]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:kubeadm-join
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:kubeadm-join"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:remuda-control-plane"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda:kubeadm-join
rules:
  # kubeadm checks that no Node has its name.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:kubeadm-join
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:kubeadm-join"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:remuda-control-plane"}
---
# Current releases of kubeadm put the API server's certificate for kubelets in no privileged group, and kubeadm join
# creates no binding for it. Without this one, kubectl logs and exec would fail on a new control-plane machine.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:apiserver-kubelet-client
  annotations:
    # Control-plane machines that outlive an uninstall still need it.
    helm.sh/resource-policy: keep
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kubelet-api-admin"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: kube-apiserver-kubelet-client}
