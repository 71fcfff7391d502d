# shellcheck shell=bash disable=SC2154
# The last steps of the boot script on a control-plane machine. kubeadm starts the kubelet, from our unit.

install_kubeadm() {
  if [[ -n $PREINSTALLED ]]; then
    link kubeadm
    [[ $(kubeadm version -o short) == "v$KUBERNETES_VERSION" ]] || die "the image has kubeadm $(kubeadm version -o short), not v$KUBERNETES_VERSION"
    return
  fi
  fetch "$KUBERNETES_URL/v$KUBERNETES_VERSION/bin/linux/$arch" kubeadm kubeadm.sha256
  install kubeadm /opt/bin/kubeadm
}

# kubeadm would reach etcd through the proxy, and copy it into the static pods.
kubeadm_join() {
  env -u HTTP_PROXY -u HTTPS_PROXY -u NO_PROXY -u http_proxy -u https_proxy -u no_proxy \
    kubeadm join "$@" --config /etc/remuda/kubeadm.json
}

join_control_plane() {
  local skip=preflight
  # Once the kubelet has its certificate the token is spent, so a further attempt goes on without it.
  if [[ -s /var/lib/kubelet/pki/kubelet-client-current.pem ]]; then
    cp /etc/kubernetes/admin.conf /etc/remuda/discovery.conf
    skip+=,control-plane-prepare,kubelet-start
  fi
  systemctl enable kubelet
  kubeadm_join --skip-phases "$skip"
}

# Some load balancers drop a connection that they map back to its sender. Before 1.33, kubeadm points the
# controller-manager at this machine's API server, and the kubelet at the load balancer.
use_own_api_server() {
  local server
  server=$(grep -m1 '^ *server: ' /etc/kubernetes/controller-manager.conf)
  if ! grep -qxF "$server" /etc/kubernetes/kubelet.conf; then
    sed -i "s|^ *server: .*|$server|" /etc/kubernetes/kubelet.conf
    systemctl restart kubelet
  fi
}

step install-kubeadm install_kubeadm
step kubeadm-preflight kubeadm_join phase preflight
step join join_control_plane
step use-own-api-server use_own_api_server
rm -f /etc/remuda/kubeadm.json /etc/remuda/discovery.conf
