# shellcheck shell=bash
# The boot script's steps for time servers and data disks.

etc=/etc

set_time_servers() {
  local config unit found=
  for config in "$etc/chrony/chrony.conf" "$etc/chrony.conf"; do
    [[ -e $config ]] || continue
    # The image's servers may also come from a directory of sources, as those of DHCP do.
    sed -i -E 's/^(pool|server|sourcedir) /#&/' "$config"
    printf 'server %s iburst\n' "$@" >>"$config"
  done
  mkdir -p "$etc/systemd/timesyncd.conf.d"
  printf '[Time]\nNTP=\nNTP=%s\nFallbackNTP=\n' "$*" >"$etc/systemd/timesyncd.conf.d/remuda.conf"
  for unit in chrony chronyd systemd-timesyncd; do
    if [[ $(systemctl show -p LoadState "$unit") == LoadState=loaded ]]; then found=$unit && break; fi
  done
  [[ -n $found ]] || die "the image has neither chrony nor systemd-timesyncd; add one to the profile's packages"
  systemctl enable "$found" || true
  systemctl restart "$found"
}

probe() { blkid -p -o value -s "$1" "$2" || (($? == 2)) || die "cannot tell what is on $2"; }

# disk_of_size BYTES LABEL prints the disk that an earlier attempt formatted, or else a blank one. A cloud does not
# say what the guest will call a disk, and blank disks of one size are alike.
disk_of_size() {
  local disk size type label kind table blank=
  while read -r disk size type; do
    [[ $type == disk && $size == "$1" ]] || continue
    { label=$(probe LABEL "$disk") && kind=$(probe TYPE "$disk") && table=$(probe PTTYPE "$disk"); } || continue
    if [[ $label == "$2" ]]; then
      echo "$disk"
      return
    fi
    [[ -n $blank || -n $kind$table ]] || blank=$disk
  done < <(lsblk -bdnp -o NAME,SIZE,TYPE)
  [[ -n $blank ]] || die "there is no blank disk of $1 bytes"
  echo "$blank"
}

# has_data DEVICE looks at both ends, where programs that use a raw disk keep their own marks.
has_data() {
  [[ $({ head -c 16M "$1"; tail -c 1M "$1"; } | tr -d '\0' | wc -c) != 0 ]]
}

# prepare_disk SOURCE FILESYSTEM LABEL sets disk to a device that has a filesystem. It formats none that has data.
prepare_disk() {
  local usage table begun=${state:?}/$3.formatting
  disk=$1
  [[ $disk == /* ]] || disk=$(disk_of_size "$1" "$3")
  [[ -e $disk ]] || die "there is no disk $disk"
  usage=$(probe USAGE "$disk")
  [[ $usage != filesystem ]] || return 0
  table=$(probe PTTYPE "$disk")
  [[ -z $usage$table ]] || die "$disk has ${table:+a partition table}${usage:+$(probe TYPE "$disk") data}, and is left as it is; wipe it, or name another device"
  # A cloud's new disk is found by its size, and reads as noise if it is encrypted.
  if [[ $1 == /* && ! -e $begun ]] && has_data "$disk"; then die "$disk has data of an unknown kind, and is left as it is; wipe it, or name another device"; fi
  touch "$begun"
  "mkfs.$2" -q -L "$3" "$disk"
  rm "$begun"
}

# mount_disks DIRECTORY FILESYSTEM SOURCE...
mount_disks() {
  local disk count=0 staging=${state:?}/mount
  udevadm settle || true
  systemctl stop containerd 2>/dev/null || true
  mkdir -p "$staging"
  touch "$etc/fstab"
  while (($#)); do
    count=$((count + 1))
    if ! awk -v path="$1" '$1 !~ /^#/ && $2 == path { found = 1 } END { exit !found }' "$etc/fstab"; then
      prepare_disk "$3" "$2" "remuda-$count"
      mkdir -p "$1"
      mountpoint -q "$staging" || mount "$disk" "$staging"
      # etcd takes a directory that is not empty for another member's.
      rmdir "$staging/lost+found" 2>/dev/null || true
      tar -C "$1" --xattrs -c . | tar -C "$staging" --xattrs --xattrs-include='*' --skip-old-files -xp
      umount "$staging"
      echo "UUID=$(probe UUID "$disk") $1 $(probe TYPE "$disk") defaults 0 2" >>"$etc/fstab"
    fi
    mountpoint -q "$1" || mount "$1"
    if has_selinux; then restorecon "$1"; fi
    shift 3
  done
}
