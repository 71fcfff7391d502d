#!/bin/bash
# Makes a Debian server the first control-plane Node of a cluster, as kubeadm's documentation describes.
set -euo pipefail
: "${MIRROR:?}" "${REGISTRY:?}" "${VERSION:?}" "${ADDRESS:?}" "${POD_NETWORK:?}"
export DEBIAN_FRONTEND=noninteractive

# An emulated processor has no time to spare for the kubelet's log on a serial port.
mkdir -p /etc/systemd/system/{kubelet,containerd}.service.d
printf '[Service]\nStandardOutput=append:/var/log/%%N.log\n' | tee /etc/systemd/system/{kubelet,containerd}.service.d/log.conf

echo "$ADDRESS $(hostname)" >>/etc/hosts
apt-get -qq update
apt-get -qqy -o Dpkg::Options::=--force-unsafe-io install --no-install-recommends conntrack containerd containernetworking-plugins curl iptables
for program in kubeadm kubelet; do
  curl -fsS -o /usr/bin/$program "$MIRROR/programs/$program"
  chmod +x /usr/bin/$program
done

echo br_netfilter >/etc/modules-load.d/kubernetes.conf
echo net.ipv4.ip_forward=1 >/etc/sysctl.d/kubernetes.conf
systemctl restart systemd-modules-load systemd-sysctl

mkdir -p "/etc/containerd/certs.d/$REGISTRY" /etc/cni/net.d
printf 'server = "%s"\n[host."%s"]\n' "$MIRROR" "$MIRROR" >"/etc/containerd/certs.d/$REGISTRY/hosts.toml"
echo "$POD_NETWORK" >/etc/cni/net.d/10-bridge.conflist
cat >/etc/containerd/config.toml <<EOF
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$REGISTRY/pause:3.10.1"
cni.bin_dir = "/usr/lib/cni"
registry.config_path = "/etc/containerd/certs.d"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
EOF
systemctl restart containerd

cat >/etc/systemd/system/kubelet.service <<'EOF'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=5
[Install]
WantedBy=multi-user.target
EOF
systemctl enable kubelet

# The rest spares an emulated processor: longer waits, no probes, no leases, and less garbage collection.
mkdir -p /etc/kubeadm-patches
for component in etcd kube-apiserver kube-controller-manager kube-scheduler; do
  cat >/etc/kubeadm-patches/$component.yaml <<EOF
spec:
  containers:
    - {name: $component, env: [{name: GOGC, value: "400"}], livenessProbe: null, readinessProbe: null, startupProbe: null}
EOF
done
# kubeadm gives etcd two seconds for each answer, so etcd gets the processor first.
echo 'spec: {containers: [{name: etcd, resources: {requests: {cpu: 900m}}}]}' >/etc/kubeadm-patches/etcd1.yaml
# There is no image of CoreDNS. kubeadm chooses etcd's flags by its tag.
cat >/etc/kubeadm.yaml <<EOF
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $ADDRESS}
patches: {directory: /etc/kubeadm-patches}
skipPhases: [addon/coredns]
timeouts: {controlPlaneComponentHealthCheck: 10m, kubernetesAPICall: 5m}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$VERSION
controlPlaneEndpoint: $ADDRESS:6443
imageRepository: $REGISTRY
dns: {disabled: true}
controllerManager: {extraArgs: [{name: leader-elect, value: "false"}, {name: node-monitor-grace-period, value: 5m}]}
scheduler: {extraArgs: [{name: leader-elect, value: "false"}]}
etcd: {local: {imageTag: 3.5.16-0, extraArgs: [{name: heartbeat-interval, value: "500"}, {name: election-timeout, value: "5000"}]}}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
EOF
kubeadm init --config /etc/kubeadm.yaml
