# Generated from artifacts/chart by hack/update-manifest.sh. Do not edit.
---
# Source: remuda/templates/controller-manager.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: remuda-controller-manager
  namespace: remuda-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: remuda-controller-manager
      app.kubernetes.io/part-of: remuda
---
# Source: remuda/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: remuda-apiserver
  namespace: remuda-system
---
# Source: remuda/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: remuda-controller-manager
  namespace: remuda-system
---
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
# Roles for administrators to bind. The API server restores their rules.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda-admin
rules:
  # Bound cluster-wide, this includes use, adopt and privileged.
  - apiGroups: [machine.remuda.io]
    resources: ["*"]
    verbs: ["*"]
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda-tenant
rules:
  - apiGroups: [machine.remuda.io]
    resources: [machines, machinesets, machinedeployments, machinehealthchecks, machineautoscalers]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [machine.remuda.io]
    resources: [machinesets/scale, machinedeployments/scale]
    verbs: [get, update, patch]
  - apiGroups: [machine.remuda.io]
    resources: [machinesets/remove, machinedeployments/remove, machines/replace, machines/reboot, machines/preserve]
    verbs: [create]
  - apiGroups: [machine.remuda.io]
    resources: [machinerecords]
    verbs: [get, list]
  - apiGroups: [machine.remuda.io]
    resources: [machines/log, machinesets/check, machinedeployments/check]
    verbs: [get]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [get, list, watch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda-scaler
rules:
  - apiGroups: [machine.remuda.io]
    resources: [machinesets, machinedeployments]
    verbs: [get, list, watch]
  - apiGroups: [machine.remuda.io]
    resources: [machinesets/scale, machinedeployments/scale]
    verbs: [get, update, patch]
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda-viewer
rules:
  - apiGroups: [machine.remuda.io]
    resources: ["*"]
    verbs: [get, list, watch]
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda:class-reader
rules:
  - apiGroups: [machine.remuda.io]
    resources: [machineclasses]
    verbs: [get, list, watch]
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:apiserver
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:apiserver"}
subjects:
  - {kind: ServiceAccount, name: remuda-apiserver, namespace: remuda-system}
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:apiserver:auth-delegator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: remuda-apiserver, namespace: remuda-system}
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:autoscaler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:autoscaler"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
# Source: remuda/templates/rbac.yaml
# Every signed-in user can see which classes there are, and their sizes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:class-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:class-reader"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:kubeadm-join
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:kubeadm-join"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:remuda-control-plane"}
---
# Source: remuda/templates/rbac.yaml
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
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:controller-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:controller-manager"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:join
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:join"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
# Source: remuda/templates/rbac.yaml
# A token may ask for a certificate. Remuda, and not the cluster, approves it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:node-bootstrapper
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-bootstrapper"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:remuda"}
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:boot-reporter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:boot-reporter"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:remuda"}
---
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remuda:remediation
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "remuda:remediation"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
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
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:apiserver
  namespace: remuda-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:apiserver"}
subjects:
  - {kind: ServiceAccount, name: remuda-apiserver, namespace: remuda-system}
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:apiserver:authentication-reader
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "extension-apiserver-authentication-reader"}
subjects:
  - {kind: ServiceAccount, name: remuda-apiserver, namespace: remuda-system}
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:control-plane
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:control-plane"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:kubeadm-join
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:kubeadm-join"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:remuda-control-plane"}
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:controller-manager
  namespace: remuda-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:controller-manager"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:bootstrap-tokens
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:bootstrap-tokens"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:cluster-info
  namespace: kube-public
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:cluster-info"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:join-commands
  namespace: remuda-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:join-commands"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
# Source: remuda/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remuda:brake
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "remuda:brake"}
subjects:
  - {kind: ServiceAccount, name: remuda-controller-manager, namespace: remuda-system}
---
# Source: remuda/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: remuda-apiserver
  namespace: remuda-system
spec:
  selector:
    app.kubernetes.io/name: remuda-apiserver
    app.kubernetes.io/part-of: remuda
  ports:
    - {name: https, port: 10260, targetPort: https}
---
# Source: remuda/templates/apiserver.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: remuda-apiserver
  namespace: remuda-system
  labels:
    app.kubernetes.io/name: remuda-apiserver
    app.kubernetes.io/part-of: remuda
spec:
  minReadySeconds: 5
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: remuda-apiserver
      app.kubernetes.io/part-of: remuda
  template:
    metadata:
      labels:
        app.kubernetes.io/name: remuda-apiserver
        app.kubernetes.io/part-of: remuda
    spec:
      serviceAccountName: remuda-apiserver
      priorityClassName: "system-cluster-critical"
      hostNetwork: true
      dnsPolicy: Default
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/master
          operator: Exists
        - effect: NoSchedule
          key: node.kubernetes.io/not-ready
          operator: Exists
        - effect: NoSchedule
          key: node.cloudprovider.kubernetes.io/uninitialized
          operator: Exists
        - key: CriticalAddonsOnly
          operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      # The kubelet creates the directory for root, and the server does not run as root.
      initContainers:
        - name: prepare-data-dir
          image: "localhost/remuda:v0.2.0"
          imagePullPolicy: IfNotPresent
          command: [/remuda-apiserver, prepare-data-dir, /var/lib/remuda]
          args:
            - --user=65532
            - --group=65532
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          volumeMounts:
            - {name: store, mountPath: /var/lib/remuda}
      containers:
        - name: apiserver
          image: "localhost/remuda:v0.2.0"
          imagePullPolicy: IfNotPresent
          command: [/remuda-apiserver]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - --secure-port=10260
            - --data-dir=/var/lib/remuda
            - "--snapshot-interval=1h"
            - --snapshots-kept=24
            - --node-name=$(NODE_NAME)
            - --store-peer-host=$(NODE_ADDRESS)
            - --store-peer-port=10262
            - --shutdown-delay-duration=5s
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          ports:
            - {name: https, containerPort: 10260}
            - {name: peer, containerPort: 10262}
          # A restart brings no quorum back. The threshold covers a start that loads a large backup.
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: "/livez?exclude=etcd"}
            timeoutSeconds: 10
            failureThreshold: 30
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 3
            timeoutSeconds: 10
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          volumeMounts:
            - {name: store, mountPath: /var/lib/remuda}
      volumes:
        - name: store
          hostPath: {path: "/var/lib/remuda-store", type: DirectoryOrCreate}
---
# Source: remuda/templates/controller-manager.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: remuda-controller-manager
  namespace: remuda-system
  labels:
    app.kubernetes.io/name: remuda-controller-manager
    app.kubernetes.io/part-of: remuda
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: remuda-controller-manager
      app.kubernetes.io/part-of: remuda
      machine.remuda.io/placement: nodes
  template:
    metadata:
      labels:
        app.kubernetes.io/name: remuda-controller-manager
        app.kubernetes.io/part-of: remuda
        machine.remuda.io/placement: nodes
    spec:
      serviceAccountName: remuda-controller-manager
      priorityClassName: "system-cluster-critical"
      hostNetwork: false
      dnsPolicy: Default
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/master
          operator: Exists
        - effect: NoSchedule
          key: node.kubernetes.io/not-ready
          operator: Exists
        - effect: NoSchedule
          key: node.cloudprovider.kubernetes.io/uninitialized
          operator: Exists
        - key: CriticalAddonsOnly
          operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: remuda-controller-manager
                    app.kubernetes.io/part-of: remuda
                    machine.remuda.io/placement: nodes
      containers:
        - name: controller-manager
          image: "localhost/remuda:v0.2.0"
          imagePullPolicy: IfNotPresent
          command: [/remuda-controller-manager]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - --health-bind-address=:10261
            - --metrics-bind-address=:10263
          ports:
            - {name: http, containerPort: 10261}
            - {name: metrics, containerPort: 10263}
          livenessProbe:
            httpGet: {port: http, path: /healthz}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {port: http, path: /readyz}
            periodSeconds: 3
            timeoutSeconds: 10
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
---
# Source: remuda/templates/service.yaml
# caBundle is left out: it is filled in at run time, so there is nothing for a GitOps tool to fight over.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.machine.remuda.io
spec:
  group: machine.remuda.io
  version: v1beta1
  # Below the 1000 of custom resources, so that a name such as machines keeps reaching theirs.
  groupPriorityMinimum: 10
  versionPriority: 15
  service: {namespace: remuda-system, name: remuda-apiserver, port: 10260}
---
# Source: remuda/templates/rbac.yaml
# A request to Remuda occupies a seat in the host's API server while Remuda asks that server whether it is
# allowed, reads the hold and charges the quota. If those had to queue for a seat too, a busy cluster could deadlock.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: remuda-reviews
spec:
  matchingPrecedence: 700
  priorityLevelConfiguration: {name: exempt}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: remuda-apiserver, namespace: remuda-system}
      resourceRules:
        - apiGroups: [authentication.k8s.io, authorization.k8s.io]
          resources: [tokenreviews, subjectaccessreviews]
          verbs: [create]
          clusterScope: true
        - apiGroups: [""]
          resources: [configmaps, namespaces, resourcequotas, resourcequotas/status]
          verbs: [get, update]
          clusterScope: true
          namespaces: ["*"]
---
# Source: remuda/templates/rbac.yaml
# A scale-up must not starve the lease that allows it.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: remuda-leader-election
spec:
  matchingPrecedence: 700
  priorityLevelConfiguration: {name: leader-election}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: remuda-controller-manager, namespace: remuda-system}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [remuda-system]
---
# Source: remuda/templates/rbac.yaml
# Remuda queues with the cluster's own controllers, apart from tenants' service accounts.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: remuda
spec:
  matchingPrecedence: 850
  priorityLevelConfiguration: {name: workload-high}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: remuda-apiserver, namespace: remuda-system}
        - kind: ServiceAccount
          serviceAccount: {name: remuda-controller-manager, namespace: remuda-system}
      resourceRules:
        - apiGroups: ["*"]
          resources: ["*"]
          verbs: ["*"]
          clusterScope: true
          namespaces: ["*"]
