#!/bin/bash
# Undoes what made this host a Kubernetes node. Packages, programs in /opt and images stay.
set -euo pipefail
export PATH=/opt/bin:$PATH
[[ -e /etc/remuda/files ]] || exit 0

for unit in remuda-bootstrap kubelet; do
  systemctl disable --now "$unit" || true
done
if systemctl -q is-active kubelet; then
  echo "the kubelet does not stop"
  exit 1
fi

# Only the pods' containers go, since containerd may run others.
if command -v ctr >/dev/null && systemctl -q is-active containerd; then
  ctr -n k8s.io tasks ls -q | xargs -r ctr -n k8s.io tasks rm -f || true
  ctr -n k8s.io containers ls -q | xargs -r ctr -n k8s.io containers rm || true
fi
systemctl stop kubepods.slice 2>/dev/null || true

# Removing a folder in which a volume is still mounted would erase the volume, so a failure here ends the reset.
awk '$2 ~ "^/var/lib/kubelet/" { print $2 }' /proc/mounts | sort -r | while read -r mount; do
  umount "$(printf %b "${mount//\\/\\0}")"
done
[[ ! -d /var/lib/kubelet ]] || find /var/lib/kubelet/ -xdev -mindepth 1 -delete
# The boot script's folder may also be where an administrator keeps Remuda's etcd.
rm -rf /etc/kubernetes/kubelet.conf /var/lib/remuda/{*.done,*.log,downloads}
rmdir /var/lib/remuda 2>/dev/null || true

while IFS= read -rd '' path; do
  if [[ $path == /etc/systemd/system/* && $path != */containerd.service && -f $path && ! -e $path.before-remuda ]]; then
    systemctl disable --now "${path##*/}" 2>/dev/null || true
  fi
  [[ $path == /opt/remuda/reset ]] || rm -f -- "$path"
  [[ ! -e $path.before-remuda ]] || mv -- "$path.before-remuda" "$path"
done < <(sort -zu /etc/remuda/files)
[[ ! -e /etc/remuda/masked ]] || xargs -r systemctl unmask </etc/remuda/masked
systemctl daemon-reload
# A containerd that the host had before goes back to its own settings, and ours has no unit left.
if systemctl cat containerd.service >/dev/null 2>&1; then
  systemctl try-restart containerd
else
  systemctl stop containerd 2>/dev/null || true
  rm -f /etc/systemd/system/multi-user.target.wants/containerd.service
fi
rm -rf /etc/remuda /opt/remuda
