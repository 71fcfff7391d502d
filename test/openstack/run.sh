#!/bin/bash
# Runs a command beside a new OpenStack, in a network namespace with no route out. It needs root.
# The root file system is built once, and kept in the user's cache.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=${XDG_CACHE_HOME:-$HOME/.cache}/remuda/openstack/$(sha256sum <"$here/build.sh" | cut -c1-12)

if (($$ != 1)); then
	if (($(df --output=avail /var/tmp | tail -n 1) < 6 << 20)); then
		echo "OpenStack needs 6 GiB of free disk" >&2
		exit 1
	fi
	if [[ ! -e $root/built ]]; then
		rm -rf --one-file-system "$root"
		mkdir -p "$root"
		unshare --mount "$here/build.sh" "$root"
		touch "$root/built"
	fi
	# As the first process of its namespace, this script takes every service with it when it ends.
	exec timeout 1h unshare --net --mount --uts --pid --fork --kill-child --mount-proc "$0" "$@"
fi

ip link set lo up
hostname localhost
mount -t proc proc "$root/proc"
for directory in run tmp dev/shm; do
	mount -t tmpfs tmpfs "$root/$directory"
done
mkdir "$root/run/stack"
cp "$here/serve.sh" "$here"/*.py "$root/run/stack/"
if chroot "$root" env -i PATH=/usr/sbin:/usr/bin:/opt/packages/usr/bin HOME=/run/stack LANG=C.UTF-8 /run/stack/serve.sh &&
	REMUDA_KEYSTONE=http://127.0.0.1:5000/v3 "$@"; then
	exit 0
fi
grep -h ' ERROR ' "$root"/run/stack/*.log | tail -n 60 >&2
exit 1
