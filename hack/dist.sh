#!/usr/bin/env bash
# Builds release archives, and their checksums, into dist/.
# Usage: hack/dist.sh VERSION LDFLAGS OS/ARCH...
set -euo pipefail
cd "$(dirname "$0")/.."

readonly version=$1 ldflags=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p dist

for platform in "$@"; do
	os=${platform%/*} arch=${platform#*/}
	name=remuda-$version-$os-$arch
	commands=(kubectl-remuda remuda-sandbox)
	if [[ $os == linux ]]; then
		commands+=(apiserver controller-manager)
	fi
	for command in "${commands[@]}"; do
		program=$command
		[[ $command == *remuda* ]] || program=remuda-$command
		GOOS=$os GOARCH=$arch go build -ldflags "$ldflags" -o "$work/$name/$program" "./cmd/$command"
	done
	# The same layout as the checkout's, so that the manual's links and commands work.
	cp -R LICENSE README.md CHANGELOG.md CONTRIBUTING.md SECURITY.md docs "$work/$name"
	mkdir "$work/$name/artifacts"
	cp -R artifacts/{namespace.yaml,remuda.yaml,chart,examples,argocd,kustomize,schemas} "$work/$name/artifacts"
	tar -C "$work" -czf "dist/$name.tar.gz" "$name"
	rm -rf "${work:?}/$name"
	echo "dist/$name.tar.gz"
done

cd dist
if command -v sha256sum >/dev/null; then
	sha256sum "remuda-$version"-*.tar.gz >SHA256SUMS
else
	shasum -a 256 "remuda-$version"-*.tar.gz >SHA256SUMS
fi
