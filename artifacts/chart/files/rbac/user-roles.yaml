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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda-viewer
rules:
  - apiGroups: [machine.remuda.io]
    resources: ["*"]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remuda:class-reader
rules:
  - apiGroups: [machine.remuda.io]
    resources: [machineclasses]
    verbs: [get, list, watch]
