#!/bin/bash
# Makes this host a Kubernetes node. systemd runs it again after a failure, and finished steps are skipped.
set -euo pipefail
export PATH=/opt/bin:$PATH:/usr/sbin:/sbin DEBIAN_FRONTEND=noninteractive
state=/var/lib/remuda
set -a
# shellcheck source=/dev/null
. /etc/remuda/proxy.env
set +a
# shellcheck source=/dev/null
. /etc/remuda/settings

case $(uname -m) in
x86_64) arch=amd64 ;;
aarch64) arch=arm64 ;;
*) arch=$(uname -m) ;;
esac

die() { echo "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }
log_of() { journalctl -q "_SYSTEMD_UNIT=$1.service" -n 8 -o cat; }

# report STEP FAILED [OUTPUT] never fails. The token goes through stdin, since arguments are public.
report() {
  printf 'header = "Authorization: Bearer %s"\n' "$TOKEN" |
    curl -sS -o /dev/null -m 5 -K - --cacert /etc/kubernetes/pki/ca.crt -H 'Content-Type: application/json' \
      -d "{\"apiVersion\":\"machine.remuda.io/v1beta1\",\"kind\":\"BootReportRequest\",\"step\":\"$1\",\"failed\":$2,\"output\":\"${3:-}\"}" \
      "$REPORT_URL" || true
}

# step NAME COMMAND... announces only its first attempt, so that a failure stays on show during retries.
step() {
  local name=$1 log=$state/$1.log status
  shift
  [[ ! -e $state/$name.done ]] || return 0
  [[ -e $log ]] || report "$name" false
  echo "step $name"
  set +e
  (set -e; "$@") >"$log" 2>&1
  status=$?
  set -e
  cat "$log"
  if ((status)); then
    report "$name" true "$(tail -n 12 "$log" | tail -c 2000 | base64 -w0)"
    exit 1
  fi
  # Otherwise a reset could keep the mark, and lose what the step wrote.
  sync
  touch "$state/$name.done"
}

get() {
  curl -fsSL --proto =https --proto-redir =https --connect-timeout 15 -Y 1024 -y 60 -o "$2" "$1" || die "could not download $1"
}

# fetch DIRECTORY FILE CHECKSUMS leaves a verified FILE in the working directory.
fetch() {
  local want
  get "$1/$2" "$2"
  get "$1/$3" "$3"
  want=$(awk -v file="$2" 'length($1) == 64 && ((NR == 1 && NF == 1) || $2 == file || $2 == "*" file) { print $1; exit }' "$3")
  [[ $(sha256sum <"$2") == "$want  -" ]] || die "$1/$2 does not match its checksum"
}

# link PROGRAM puts a program of the image where the units expect it.
link() {
  has "$1" || die "the image has no $1"
  [[ -e /opt/bin/$1 ]] || ln -s "$(command -v "$1")" "/opt/bin/$1"
}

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
  local output
  if subscription-manager identity >/dev/null 2>&1; then return; fi
  output=$(subscription-manager register --force "${SUBSCRIPTION[@]}" --activationkey "$ACTIVATION_KEY" 2>&1) ||
    die "${output//"$ACTIVATION_KEY"/[redacted]}"
}

install_packages() {
  local package missing=()
  for package in "${PACKAGES[@]}"; do
    if has dpkg-query; then
      [[ $(dpkg-query -W -f "\${Status}" "$package" 2>/dev/null) == *' installed' ]] || missing+=("$package")
    else
      rpm -q --whatprovides "$package" >/dev/null || missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0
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

prepare_host() {
  local unit
  mkdir -p /opt/bin /opt/cni/bin /etc/cni/net.d /etc/kubernetes/manifests
  # An image made for kubeadm keeps restarting its kubelet, which would join as soon as the program is in place.
  systemctl disable --now kubelet 2>/dev/null || true
  for unit in $MASKED_UNITS; do
    systemctl stop "$unit" 2>/dev/null || true
    systemctl mask "$unit"
  done
  if [[ $SYSTEM != flatcar ]] && has selinuxenabled && selinuxenabled; then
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

install_containerd() {
  if [[ -n $PREINSTALLED || $SYSTEM == flatcar ]]; then
    link containerd
  else
    local archive=containerd-static-$CONTAINERD_VERSION-linux-$arch.tar.gz
    fetch "$CONTAINERD_URL/v$CONTAINERD_VERSION" "$archive" "$archive.sha256sum"
    fetch "$RUNC_URL/v$RUNC_VERSION" "runc.$arch" runc.sha256sum
    tar -xzf "$archive" -C /opt/bin --strip-components=1 --no-same-owner
    install "runc.$arch" /opt/bin/runc
  fi
  systemctl daemon-reload
  systemctl enable containerd
  systemctl restart containerd || die "containerd does not start: $(log_of containerd)"
}

install_kubelet() {
  if [[ -n $PREINSTALLED ]]; then
    link kubelet
    [[ $(kubelet --version) == "Kubernetes v$KUBERNETES_VERSION" ]] || die "the image has $(kubelet --version), not v$KUBERNETES_VERSION"
    return
  fi
  local archive=cni-plugins-linux-$arch-v$CNI_VERSION.tgz
  fetch "$CNI_URL/v$CNI_VERSION" "$archive" "$archive.sha256"
  fetch "$KUBERNETES_URL/v$KUBERNETES_VERSION/bin/linux/$arch" kubelet kubelet.sha256
  tar -xzf "$archive" -C /opt/cni/bin --no-same-owner
  install kubelet /opt/bin/kubelet
}

run_commands() {
  local command
  for command in "$@"; do
    bash -euo pipefail -c "$command" || die "the command exited with status $?"
  done
}

start_units() {
  systemctl enable "${UNITS[@]}"
  systemctl start --no-block "${UNITS[@]}"
}

join_cluster() {
  systemctl enable kubelet
  systemctl start kubelet
  # A kubelet can get its certificate and still fail, so only its Node proves that it works.
  for _ in {1..90}; do
    sleep 1
    if curl -fs -m 5 -o /dev/null --cacert /etc/kubernetes/pki/ca.crt --cert /var/lib/kubelet/pki/kubelet-client-current.pem "$NODE_URL"; then return; fi
    systemctl -q is-active kubelet || break
  done
  die "the kubelet has not registered: $(log_of kubelet)"
}

mkdir -p $state/downloads
chmod 700 $state
cd $state/downloads
[[ ! -s /etc/remuda/trusted-ca.crt ]] || step trust-cas trust_cas
[[ -z $ACTIVATION_KEY ]] || step subscribe subscribe
((${#PRE_INSTALL[@]} == 0)) || step pre-install-commands run_commands "${PRE_INSTALL[@]}"
[[ -z $UPGRADE ]] || step upgrade-packages upgrade_packages
((${#PACKAGES[@]} == 0)) || step install-packages install_packages
step prepare-host prepare_host
step install-containerd install_containerd
step install-kubelet install_kubelet
((${#UNITS[@]} == 0)) || step start-units start_units
((${#PRE_JOIN[@]} == 0)) || step pre-join-commands run_commands "${PRE_JOIN[@]}"
if [[ -e /opt/remuda/control-plane ]]; then
  # shellcheck source=/dev/null
  . /opt/remuda/control-plane
else
  step join join_cluster
fi
rm -rf $state/downloads /etc/remuda/settings
