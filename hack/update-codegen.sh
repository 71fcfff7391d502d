#!/usr/bin/env bash
# Regenerates deep copies, OpenAPI, clients, listers, informers and apply configurations.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly module=github.com/remuda-io/remuda
readonly api=$module/pkg/apis/machine/v1beta1
readonly out=pkg/generated

generate() {
	local tool=$1
	shift
	go tool "$tool" --go-header-file /dev/null "$@"
}

# Usage: rewrite OLD NEW FOLDER
rewrite() {
	local file
	grep -rlF "$1" "$3" | while read -r file; do
		sed "s|$1|$2|g" "$file" | gofmt >"$file.new"
		mv "$file.new" "$file"
	done
}

rm -rf "$out"
generate deepcopy-gen --output-file zz_generated.deepcopy.go "$api"

# The library's packages ship their own model names, so they are read and not written.
openapi_inputs=()
for package in k8s.io/apimachinery/pkg/{apis/meta/v1,runtime,version,api/resource,util/intstr} k8s.io/api/{core,autoscaling}/v1; do
	openapi_inputs+=(--readonly-pkg "$package" "$package")
done
generate openapi-gen --output-file zz_generated.openapi.go --output-dir "$out/openapi" --output-pkg "$module/$out/openapi" \
	--output-model-name-file zz_generated.model_name.go --report-filename /dev/null "${openapi_inputs[@]}" "$api"

# This generator names types after their Go package, and the fake clientset looks them up by their model names.
readonly model_prefix=io.remuda.machine.v1beta1. go_prefix=com.github.remuda-io.remuda.pkg.apis.machine.v1beta1.
swagger=$(mktemp)
trap 'rm -f "$swagger"' EXIT
go run ./hack/schemas -swagger | sed "s/$model_prefix/$go_prefix/g" >"$swagger"
generate applyconfiguration-gen --openapi-schema "$swagger" --output-dir "$out/applyconfigurations" --output-pkg "$module/$out/applyconfigurations" "$api"
rewrite "$go_prefix" "$model_prefix" "$out/applyconfigurations"

generate client-gen --output-dir "$out" --output-pkg "$module/$out" --clientset-name clientset \
	--apply-configuration-package "$module/$out/applyconfigurations" --input-base "$module/pkg/apis" --input machine/v1beta1
# For ApplyScale, it expects the apply configuration of Scale among ours.
rewrite "$module/$out/applyconfigurations/autoscaling" k8s.io/client-go/applyconfigurations/autoscaling "$out/clientset"

generate lister-gen --output-dir "$out/listers" --output-pkg "$module/$out/listers" "$api"
generate informer-gen --output-dir "$out/informers" --output-pkg "$module/$out/informers" --single-directory \
	--versioned-clientset-package "$module/$out/clientset" --listers-package "$module/$out/listers" "$api"
