# shellcheck shell=bash
# The boot script's steps, from a system with its files in place to a Node.

case $(uname -m) in
x86_64) arch=amd64 ;;
aarch64) arch=arm64 ;;
*) arch=$(uname -m) ;;
esac

log_of() { journalctl -q "_SYSTEMD_UNIT=$1.service" -n 8 -o cat; }

get() {
  curl -fsSL --proto =https --proto-redir =https --connect-timeout 15 -Y 1024 -y 60 -o "$2" "$1" || die "could not download $1"
}

# checksum_of FILE reads the output of sha256sum, or a bare checksum.
checksum_of() {
  awk -v file="$1" 'length($1) == 64 && ((NR == 1 && NF == 1) || $2 == file || $2 == "*" file) { print $1; exit }'
}

# fetch DIRECTORY FILE [CHECKSUMS] leaves a verified FILE in the working directory. The server's checksums count
# only for a file that Remuda's release does not know.
fetch() {
  local want source="Remuda's checksum"
  want=$(checksum_of "$arch/$2" <<<"$CHECKSUMS")
  get "$1/$2" "$2"
  if [[ -z $want && -n ${3:-} ]]; then
    get "$1/$3" "$3"
    want=$(checksum_of "$2" <"$3") source="its checksum"
  fi
  [[ $(sha256sum <"$2") == "$want  -" ]] || die "$1/$2 does not match $source"
}

# link PROGRAM puts a program of the image where the units expect it.
link() {
  has "$1" || die "the image has no $1"
  [[ -e /opt/bin/$1 ]] || ln -s "$(command -v "$1")" "/opt/bin/$1"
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
    # The policy knows these programs only in the usual places.
    if [[ -n $SELINUX_PACKAGE ]] && has_selinux; then chcon -t container_runtime_exec_t /opt/bin/containerd* /opt/bin/runc; fi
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
  if [[ -n $SELINUX_PACKAGE ]] && has_selinux; then restorecon -R /opt/cni /etc/cni /etc/kubernetes; fi
}

# install_credential_providers NAME URL... checks here what would otherwise keep the kubelet from starting.
install_credential_providers() {
  local program url
  while (($#)); do
    program=/opt/credential-providers/$1 url=${2//ARCH/$arch}
    shift 2
    [[ ! -x $program ]] || continue
    [[ -n $url ]] || die "there is no program $program; add it to the image, or to the profile's files"
    fetch "${url%/*}" "${url##*/}"
    install -D "${url##*/}" "$program.new"
    mv "$program.new" "$program"
  done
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

((${#MASKED_UNITS[@]} == 0)) || step mask-units mask_units
[[ ! -s /etc/remuda/trusted-ca.crt ]] || step trust-cas trust_cas
((${#SUBSCRIPTION[@]} == 0)) || step subscribe subscribe
((${#PRE_INSTALL[@]} == 0)) || step pre-install-commands run_commands "${PRE_INSTALL[@]}"
[[ -z $UPGRADE ]] || step upgrade-packages upgrade_packages
((${#PACKAGES[@]} == 0)) || step install-packages install_packages
if [[ -e /opt/remuda/site ]]; then
  # shellcheck source=/dev/null
  . /opt/remuda/site
  ((${#NTP_SERVERS[@]} == 0)) || step set-time-servers set_time_servers "${NTP_SERVERS[@]}"
  ((${#MOUNTS[@]} == 0)) || step mount-disks mount_disks "${MOUNTS[@]}"
fi
step prepare-host prepare_host
step install-containerd install_containerd
step install-kubelet install_kubelet
((${#CREDENTIAL_PROVIDERS[@]} == 0)) || step install-credential-providers install_credential_providers "${CREDENTIAL_PROVIDERS[@]}"
((${#UNITS[@]} == 0)) || step start-units start_units
((${#PRE_JOIN[@]} == 0)) || step pre-join-commands run_commands "${PRE_JOIN[@]}"
if [[ -e /opt/remuda/control-plane ]]; then
  # shellcheck source=/dev/null
  . /opt/remuda/control-plane
else
  step join join_cluster
fi
