# Generated from artifacts/chart by hack/update-manifest.sh. Do not edit.
---
# Source: remuda/templates/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: remuda-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
  annotations:
    # It contains the installation's identity, its backup and the clouds' credentials.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
