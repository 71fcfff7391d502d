apiVersion: v1
kind: Secret
metadata: {name: bare-metal, namespace: remuda-system}
stringData:
  username: remuda
  password: replace-me
  mediaUsername: remuda
  mediaPassword: replace-me
---
apiVersion: machine.remuda.io/v1beta1
kind: CloudAccount
metadata: {name: bare-metal}
spec:
  provider: bareMetal
  endpoint: https://media.example.com/seeds
  secretRef: {name: bare-metal}
---
apiVersion: machine.remuda.io/v1beta1
kind: Host
metadata:
  name: rack1-server1
  labels: {rack: rack1}
spec:
  account: bare-metal
  addresses: [192.0.2.31]
  redfish:
    url: https://rack1-server1-bmc.example.com/redfish/v1/Systems/1
  capacity: {cpu: "64", memory: 512Gi}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineSet
metadata: {name: metal-workers, namespace: remuda-system}
spec:
  replicas: 1
  template:
    spec:
      account: bare-metal
      provider:
        bareMetal:
          image: https://media.example.com/images/cloud-image-writer.iso
          hostSelector:
            matchLabels: {rack: rack1}
      os: {profile: ubuntu}
