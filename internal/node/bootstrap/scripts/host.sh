# shellcheck shell=bash
# The boot script's changes to the operating system.

has_selinux() { has selinuxenabled && selinuxenabled; }

trust_cas() {
  local bundle=/etc/remuda/trusted-ca.crt
  if has update-ca-trust; then
    cp $bundle /etc/pki/ca-trust/source/anchors/remuda.crt
    update-ca-trust extract
  elif [[ $SYSTEM == flatcar ]]; then
    cp $bundle /etc/ssl/certs/remuda.pem
    update-ca-certificates
  else
    cp $bundle /usr/local/share/ca-certificates/remuda.crt
    update-ca-certificates
  fi
}

subscribe() {
  local key output
  if subscription-manager identity >/dev/null 2>&1; then return; fi
  key=$(</etc/remuda/activation-key)
  output=$(subscription-manager register --force "${SUBSCRIPTION[@]}" --activationkey "$key" 2>&1) || die "${output//"$key"/[redacted]}"
}

# mask UNIT... notes what it changes, for a reset.
mask() {
  local unit
  for unit in "$@"; do
    [[ -L /etc/systemd/system/$unit ]] || echo "$unit" >>/etc/remuda/masked
  done
  systemctl stop "$@" 2>/dev/null || true
  systemctl mask "$@"
}

mask_units() {
  local device
  mask "${MASKED_UNITS[@]}"
  # nm-cloud-setup has run already, and its routing rules would take the pods' traffic.
  if [[ -n $(ip rule show pref 30400 2>/dev/null) ]] && has nmcli; then
    for device in $(nmcli -g DEVICE connection show --active); do nmcli device reapply "$device" || true; done
  fi
  if [[ -n $HOLD_UPDATES ]] && has snap; then timeout 60 snap refresh --hold || echo "snaps may still update themselves"; fi
}

installed() {
  if has dpkg-query; then
    [[ $(dpkg-query -W -f "\${Status}" "$1" 2>/dev/null) == *' installed' ]]
  else
    rpm -q --whatprovides "$1" >/dev/null
  fi
}

install_packages() {
  local package missing=()
  for package in "${PACKAGES[@]}"; do
    installed "$package" || missing+=("$package")
  done
  if [[ -n $SELINUX_PACKAGE ]] && has_selinux && ! installed "$SELINUX_PACKAGE"; then missing+=("$SELINUX_PACKAGE"); fi
  # The cloud images of RHEL 10 and its rebuilds leave out netfilter's modules.
  if [[ -n $MODULES_PACKAGE ]] && ! modinfo br_netfilter >/dev/null 2>&1; then missing+=("$MODULES_PACKAGE-$(uname -r)"); fi
  # An image that has the rest may have no repository in reach, so the NFS client is no reason to ask one.
  ((${#missing[@]})) || return 0
  if [[ -n $NFS_PACKAGE ]] && ! installed "$NFS_PACKAGE"; then
    missing+=("$NFS_PACKAGE")
    # It would listen on every address, and NFSv4 does not need it.
    has rpcbind || mask rpcbind.socket rpcbind.service
  fi
  if has apt-get; then
    apt-get -q update
    apt-get -qy -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}"
  else
    yum -y install "${missing[@]}"
  fi
  # udev starts the agent when its port appears, which was before the package came.
  [[ " ${missing[*]} " != *' qemu-guest-agent '* ]] || systemctl start --no-block qemu-guest-agent
}

upgrade_packages() {
  if has apt-get; then
    apt-get -q update
    apt-get -qy -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold dist-upgrade
  else
    yum -y update
  fi
}

# A policy holds for every zone, whichever of them the machine's own interfaces are in.
open_firewalld() {
  mkdir -p "$1/zones" "$1/policies"
  echo "<zone target=\"ACCEPT\">$(printf '<interface name="%s"/>' "${POD_INTERFACES[@]}")</zone>" >"$1/zones/remuda-pods.xml"
  echo '<policy target="ACCEPT"><ingress-zone name="ANY"/><egress-zone name="remuda-pods"/></policy>' >"$1/policies/remuda-to-pods.xml"
  {
    echo '<policy target="CONTINUE"><ingress-zone name="ANY"/><egress-zone name="HOST"/><protocol value="4"/>'
    printf '<port protocol="tcp" port="%s"/>\n' "${TCP_PORTS[@]}"
    printf '<port protocol="udp" port="%s"/>\n' "${UDP_PORTS[@]}"
    echo '</policy>'
  } >"$1/policies/remuda-to-node.xml"
}

open_ufw() {
  local IFS=, interface
  ufw allow proto tcp to any port "${TCP_PORTS[*]//-/:}"
  ufw allow proto udp to any port "${UDP_PORTS[*]//-/:}"
  for interface in "${POD_INTERFACES[@]}"; do ufw allow in on "$interface"; done
  ufw default allow routed
}

open_firewall() {
  if systemctl -q is-enabled firewalld 2>/dev/null || systemctl -q is-active firewalld; then
    open_firewalld /etc/firewalld
    if systemctl -q is-active firewalld; then firewall-cmd --reload; fi
  fi
  if grep -qsx ENABLED=yes /etc/ufw/ufw.conf; then open_ufw; fi
}

prepare_host() {
  mkdir -p /opt/bin /opt/cni/bin /etc/cni/net.d /etc/kubernetes/manifests
  # An image made for kubeadm keeps restarting its kubelet, which would join as soon as the program is in place.
  systemctl disable --now kubelet 2>/dev/null || true
  [[ -z $OPEN_FIREWALL ]] || open_firewall
  if [[ -n $PERMISSIVE ]] && has_selinux; then
    setenforce 0
    sed -i 's/^SELINUX=enforcing/SELINUX=permissive/' /etc/selinux/config
  fi
  # Pods cannot reach systemd-resolved's stub on loopback. Some images of a system use it, and some do not.
  local resolvers=/run/systemd/resolve/resolv.conf
  [[ -e $resolvers ]] || resolvers=/etc/resolv.conf
  ln -sf $resolvers /etc/remuda/resolv.conf
  # A kernel that lacks an optional module fails the first unit, and the kubelet checks what it needs.
  systemctl restart systemd-modules-load || true
  systemctl restart systemd-sysctl || true
  systemctl try-restart systemd-journald
}
