# shellcheck shell=sh
# Runs libvirtd with all its state in the current folder. This shell is the first process of new UTS,
# mount and PID namespaces. Lines of input stop and start the daemon in turn, and the end of input ends everything.
set -eu

# libvirt migrates only between hosts of different names. The first argument is this one's.
echo "$1" >/proc/sys/kernel/hostname
mkdir -p run lib/libvirt log/libvirt/qemu cache
# QEMU gets a user of its own, as distributions give it, so that a file it may not read shows.
printf '%s\n' root:x:0:0::/:/bin/sh libvirt-qemu:x:64055:64055::/:/bin/false qemu:x:64055:64055::/:/bin/false \
	nobody:x:65534:65534::/:/bin/false >passwd
printf '%s\n' root:x:0: libvirt-qemu:x:64055: qemu:x:64055: kvm:x:64056: nogroup:x:65534: >group
echo "127.0.0.1 $1 localhost" >hosts
mount --bind hosts /etc/hosts
mount --bind passwd /etc/passwd
mount --bind group /etc/group
mount --bind etc /etc/libvirt
mount --bind run /run
mount --bind lib /var/lib
mount --bind log /var/log
mount --bind cache /var/cache
# A new sysfs shows this network namespace's interfaces, and none of the machine's cgroups.
mount -t sysfs none /sys
mkdir nodes
mount -t tmpfs none nodes
if [ -c /dev/kvm ] && mknod -m 666 nodes/kvm c 10 232; then
	mount --bind nodes/kvm /dev/kvm
fi

virtlogd --daemon
# While this shell waits for the subshell it reaps orphans, which libvirt would take for running.
(
	while :; do
		libvirtd --listen &
		read -r _ || exit 0
		kill -KILL $!
		wait $! || true
		echo stopped
		read -r _ || exit 0
	done
)
exit
