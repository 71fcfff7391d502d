apiVersion: v1
kind: Secret
metadata: {name: libvirt, namespace: remuda-system}
stringData:
  privateKey: |
    -----BEGIN OPENSSH PRIVATE KEY-----
    replace-me
    -----END OPENSSH PRIVATE KEY-----
  # The output of: ssh-keyscan kvm1.example.com kvm2.example.com
  knownHosts: |
    kvm1.example.com ssh-ed25519 replace-me
    kvm2.example.com ssh-ed25519 replace-me
---
apiVersion: machine.remuda.io/v1beta1
kind: CloudAccount
metadata: {name: libvirt}
spec:
  provider: libvirt
  endpoint: qemu+ssh://remuda@kvm1.example.com/system
  serviceEndpoints:
    - {name: kvm2, url: "qemu+ssh://remuda@kvm2.example.com/system"}
  secretRef: {name: libvirt}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineSet
metadata: {name: libvirt-workers, namespace: remuda-system}
spec:
  replicas: 4
  zones:
    - name: kvm1
    - name: kvm2
      provider: {libvirt: {host: kvm2}}
  template:
    spec:
      account: libvirt
      provider:
        libvirt:
          baseVolume: debian-13-genericcloud-amd64.qcow2
          cpus: 4
          memory: 8Gi
          diskSize: 40Gi
          networks: [{bridge: br0}]
      os: {profile: debian}
