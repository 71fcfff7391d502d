#!/usr/bin/env bash
# Renders the chart into the plain manifests, and into what the plugin installs on a claim.
set -euo pipefail
cd "$(dirname "$0")/.."

render() {
  local file=$1 rendered
  shift
  rendered=$(helm template remuda artifacts/chart --kube-version 1.34.0 "$@")
  # Releases of Helm differ in their blank lines.
  printf '# Generated from artifacts/chart by hack/update-manifest.sh. Do not edit.\n%s\n' "$rendered" | sed '/^ *$/d' >"artifacts/$file"
}

# The namespace has a file of its own, so that kubectl delete -f remuda.yaml leaves the credentials and the backup.
render namespace.yaml --namespace default --show-only templates/namespace.yaml
render remuda.yaml --namespace remuda-system
render plugin/claim.yaml --namespace default --set storage.embedded.placement=claims \
  --show-only templates/namespace.yaml --show-only templates/storage.yaml \
  --show-only templates/apiserver.yaml --show-only templates/controller-manager.yaml --show-only templates/service.yaml
