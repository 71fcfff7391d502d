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
