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
# The file of v0.1.0 contained the namespace and the claim, so a tool that prunes would delete both on applying this one.
# A selector cannot change, and such a tool prunes only after all else has been applied. So this label stops it in time.
awk '/^kind:/ { kind = $2 } { print } kind == "Deployment" && /^      +app.kubernetes.io\/part-of: remuda$/ { sub(/app.*/, "machine.remuda.io/placement: nodes"); print }' \
  artifacts/remuda.yaml >artifacts/remuda.yaml.new
mv artifacts/remuda.yaml.new artifacts/remuda.yaml
render plugin/claim.yaml --namespace default --set storage.embedded.placement=claims \
  --show-only templates/namespace.yaml --show-only templates/storage.yaml \
  --show-only templates/apiserver.yaml --show-only templates/controller-manager.yaml --show-only templates/service.yaml
