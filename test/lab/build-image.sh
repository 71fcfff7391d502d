#!/bin/bash
# Builds, from Debian's packages, what the VM tests boot and download. It needs root.
#
#   DIR/debian.qcow2   a cloud image for BIOS and UEFI, with nothing that Debian's own genericcloud image lacks
#   DIR/apt            a flat APT repository with the packages that the guests install
#   DIR/programs       Debian's containerd, runc, CNI plugins and etcd, unpacked
#   DIR/container.tar  the root file system of the tests' container images
set -euo pipefail

dir=${1:?usage: build-image.sh DIR MIRROR_URL}
mirror=${2:?usage: build-image.sh DIR MIRROR_URL}
suite=trixie
stock=linux-image-cloud-amd64,systemd-sysv,udev,dbus,apparmor,cloud-init,cloud-guest-utils,e2fsprogs,netplan.io,systemd-resolved
stock+=,iproute2,openssh-server,sudo,ca-certificates,procps,grub-common,grub-pc-bin,grub-efi-amd64-bin
runtime=(containerd runc containernetworking-plugins etcd-server)
served=(conntrack curl ethtool iptables kmod nfs-common socat ufw "${runtime[@]}")

root=$dir/root
mkdir -p "$dir/apt" "$dir/programs"
# mmdebstrap keeps the packages' services from starting. The hook runs while the root can still download.
mmdebstrap --quiet --variant=minbase --include="$stock" \
  --customize-hook="chroot \"\$1\" apt-get -qq install --download-only --no-install-recommends ${served[*]} && mv \"\$1\"/var/cache/apt/archives/*.deb '$dir/apt'" \
  "$suite" "$root"
mmdebstrap --quiet --variant=extract --include=busybox,nftables --dpkgopt='path-exclude=/usr/share/*' \
  --extract-hook="ln -s usr/bin usr/sbin usr/lib usr/lib64 \"\$1\" && chroot \"\$1\" /usr/bin/busybox --install -s /usr/bin" \
  "$suite" "$dir/container.tar"

(cd "$dir/apt" && apt-ftparchive packages . >Packages)
for package in "${runtime[@]}"; do
  dpkg-deb -x "$dir/apt/${package}_"*.deb "$dir/programs"
done

# The guests know no address but the test's own: no other mirror, data source, resolver or time server.
rm -f "$root"/etc/apt/sources.list.d/* "$root"/etc/ssh/ssh_host_*
echo "deb [trusted=yes] $mirror ./" >"$root/etc/apt/sources.list"
echo 'datasource_list: [NoCloud]' >"$root/etc/cloud/cloud.cfg.d/99-test.cfg"
echo 'apt: {preserve_sources_list: true}' >>"$root/etc/cloud/cloud.cfg.d/99-test.cfg"
mkdir -p "$root/etc/systemd/resolved.conf.d"
printf '[Resolve]\nFallbackDNS=\nLLMNR=no\nMulticastDNS=no\n' >"$root/etc/systemd/resolved.conf.d/test.conf"
ln -sf ../run/systemd/resolve/stub-resolv.conf "$root/etc/resolv.conf"
systemctl --quiet --root "$root" mask apt-daily.timer apt-daily-upgrade.timer
systemctl --quiet --root "$root" enable systemd-networkd

# Otherwise the first boot spends long on caches that are current.
chroot "$root" /usr/lib/systemd/systemd-update-done
echo localhost >"$root/etc/hostname"
echo '127.0.0.1 localhost' >"$root/etc/hosts"
echo uninitialized >"$root/etc/machine-id"
echo 'LABEL=root / ext4 defaults 0 0' >"$root/etc/fstab"

mkdir -p "$root/boot/grub"
cat >"$root/boot/grub/grub.cfg" <<EOF
linux /vmlinuz root=LABEL=root rw console=ttyS0 quiet mitigations=off systemd.journald.forward_to_console=1
initrd /initrd.img
boot
EOF
loader() { chroot "$root" grub-mkimage --format "$1" --output "/boot/grub/$1.img" --prefix '(,msdos2)/boot/grub' part_msdos ext2 normal linux "${@:2}"; }
loader i386-pc biosdisk
loader x86_64-efi

# The boot loaders are written into the file, which needs no loop device. The root partition is last, so that it can grow.
disk=$dir/disk.raw
truncate --size 2G "$disk"
printf 'start=1MiB, size=15MiB, type=ef\nstart=16MiB, type=83, bootable\n' | sfdisk --quiet "$disk"
dd if="$root/usr/lib/grub/i386-pc/boot.img" of="$disk" bs=440 count=1 conv=notrunc status=none
dd if="$root/boot/grub/i386-pc.img" of="$disk" bs=512 seek=1 conv=notrunc status=none
mformat -i "$disk@@1M" -T $((15 * 2048)) ::
mmd -i "$disk@@1M" ::EFI ::EFI/BOOT
mcopy -i "$disk@@1M" "$root/boot/grub/x86_64-efi.img" ::EFI/BOOT/BOOTX64.EFI
mke2fs -q -t ext4 -L root -d "$root" -E offset=$((16 << 20)) "$disk" 2032M
qemu-img convert -O qcow2 "$disk" "$dir/debian.qcow2"
rm -rf --one-file-system "$root" "$disk"
