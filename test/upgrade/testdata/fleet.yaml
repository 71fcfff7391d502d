# A fleet with every kind of v0.1.0, which must accept this file.
apiVersion: machine.remuda.io/v1beta1
kind: FleetConfig
metadata: {name: default}
spec:
  tenancy: {allowedNodeKeys: [node-role.kubernetes.io/team-*]}
  disruption: {maxConcurrent: 50%}
---
apiVersion: machine.remuda.io/v1beta1
kind: CloudAccount
metadata: {name: edge}
spec:
  provider: userProvisioned
  allowedNamespaces: {}
---
# Remuda has no login for these Hosts, so it never contacts them.
apiVersion: machine.remuda.io/v1beta1
kind: Host
metadata: {name: edge-1, labels: {site: edge}}
spec:
  account: edge
  addresses: [203.0.113.1]
  capacity: {cpu: "8", memory: 32Gi}
---
apiVersion: machine.remuda.io/v1beta1
kind: Host
metadata: {name: edge-2, labels: {site: edge}}
spec:
  account: edge
  addresses: [203.0.113.2]
  capacity: {cpu: "8", memory: 32Gi}
---
apiVersion: machine.remuda.io/v1beta1
kind: IPPool
metadata: {name: vlan10}
spec:
  account: vcsim
  subnet: 192.0.2.0/24
  ranges: [192.0.2.10-192.0.2.100]
  gateway: 192.0.2.1
  nameservers: [192.0.2.2]
---
apiVersion: machine.remuda.io/v1beta1
kind: BootImage
metadata: {name: base}
spec:
  images:
    - {provider: simulated, image: base-1}
    - {provider: vsphere, image: ubuntu-template}
---
# Later releases have a built-in profile of this name.
apiVersion: machine.remuda.io/v1beta1
kind: OperatingSystemProfile
metadata: {name: debian}
spec:
  extends: ubuntu
  packages: [nfs-common]
  files: [{path: /etc/motd, content: "Managed by Remuda\n"}]
  preJoinCommands: ["true"]
  kubeletConfig: {maxPods: 200, evictionHard: {memory.available: 0.5Gi}}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineClass
metadata: {name: small}
spec:
  account: simulated
  provider: {simulated: {size: small}}
  os: {profile: debian, bootImage: base}
  zones: [{name: a, provider: {simulated: {zone: a}}}, {name: b, provider: {simulated: {zone: b}}}]
  fallbacks: [{name: medium, provider: {simulated: {size: medium}}}]
  dedicated: true
  allowedNamespaces: {}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineClass
metadata: {name: vm}
spec:
  account: vcsim
  provider:
    vsphere: {datacenter: DC0, cluster: DC0_C0, cpus: 2, memory: 4294967296, dataDisks: [{name: data, size: 1024Mi}]}
  os: {bootImage: base}
  allowedNamespaces: {}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineClass
metadata: {name: edited}
spec:
  account: simulated
  provider: {simulated: {}}
  allowedNamespaces: {}
---
apiVersion: machine.remuda.io/v1beta1
kind: ClusterAutoscaler
metadata: {name: default}
spec:
  resourceLimits: {maxNodesTotal: 50, cores: {max: 400}}
  scaleDown: {enabled: false, unneededTime: 300s}
---
apiVersion: machine.remuda.io/v1beta1
kind: ControlPlaneMachineSet
metadata: {name: cluster, namespace: remuda-system}
spec:
  state: Inactive
  replicas: 3
  zones: [{name: a, provider: {simulated: {zone: a}}}]
  template:
    spec: {account: simulated, role: ControlPlane, provider: {simulated: {loadBalancers: [api]}}}
---
# The next three differ in spelling, and in how many of their defaults they write out.
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata: {name: left-out}
spec:
  replicas: 1
  strategy: {replaceOn: [BootImage, Class, Profile, MaxAge]}
  template:
    spec: {account: simulated, provider: {simulated: {}}}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata: {name: written-out}
spec:
  replicas: 1
  deletePolicy: Random
  revisionHistoryLimit: 5
  progressDeadlineSeconds: 1800
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    replaceOn: [BootImage, Class, Profile, MaxAge]
  template:
    spec:
      account: simulated
      provider: {simulated: {size: medium, image: default, spot: false}}
      os: {profile: ubuntu, architecture: amd64, software: Download, updates: None}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata: {name: respelt}
spec:
  replicas: 1
  maxAge: 43200m
  strategy: {replaceOn: [BootImage, Class, Profile, MaxAge]}
  template:
    spec:
      account: vcsim
      provider:
        vsphere:
          datacenter: DC0
          cluster: DC0_C0
          template: ubuntu-template
          cloneMode: Full
          cpus: 4
          memory: 17179869184
          networks: [{name: VM Network, ipPools: [vlan10]}]
      os:
        profile: debian
        kubeletConfig: {systemReserved: {memory: 1024Mi, cpu: "0.5"}, maxPods: 110}
      deletion: {drainTimeout: 600s}
---
# The cloud has room for one large instance, so the other Machine comes from the fallback.
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata: {name: zoned}
spec:
  replicas: 2
  strategy: {replaceOn: [BootImage, Class, Profile, MaxAge]}
  zones: [{name: a, provider: {simulated: {zone: a}}}, {name: b, provider: {simulated: {zone: b}}}]
  fallbacks: [{name: on-demand, provider: {simulated: {size: medium, spot: false}}}]
  template:
    metadata: {labels: {team: a}, annotations: {example.com/owner: a}}
    spec:
      account: simulated
      provider: {simulated: {size: large, spot: true}}
      os: {bootImage: base}
      node:
        labels: {pool: zoned}
        annotations: {example.com/pool: zoned}
        taints: [{key: pool, value: zoned, effect: NoSchedule}]
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata: {name: classed}
spec:
  replicas: 2
  strategy: {replaceOn: [BootImage, Class, Profile, MaxAge]}
  template: {spec: {className: small}}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata: {name: classed-vm}
spec:
  replicas: 1
  strategy: {replaceOn: [BootImage, Class, Profile, MaxAge]}
  template: {spec: {className: vm}}
---
# Its class is edited later, which is no reason for it to replace its Machine.
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata: {name: drifted}
spec:
  replicas: 1
  strategy: {replaceOn: [BootImage]}
  template: {spec: {className: edited}}
---
# These two get further revisions.
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata: {name: rolled}
spec:
  replicas: 1
  strategy: {replaceOn: [BootImage, Class, Profile, MaxAge]}
  template:
    spec: {account: simulated, provider: {simulated: {image: first}}}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata: {name: parked}
spec:
  replicas: 0
  template:
    spec: {account: simulated, provider: {simulated: {image: first}}}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineSet
metadata: {name: plain}
spec:
  replicas: 1
  deletionProtection: true
  template:
    spec:
      account: vcsim
      provider: {vsphere: {datacenter: DC0, cluster: DC0_C0, template: ubuntu-template, memory: 4096Mi}}
---
# Its Machine is removed later, and the hook keeps that deletion pending.
apiVersion: machine.remuda.io/v1beta1
kind: MachineSet
metadata: {name: hooked}
spec:
  template:
    spec:
      account: simulated
      provider: {simulated: {size: small}}
      lifecycleHooks: {preDrain: [{name: wait, owner: example.com/tests}]}
---
apiVersion: machine.remuda.io/v1beta1
kind: Machine
metadata: {name: solo}
spec:
  account: simulated
  provider: {simulated: {size: arm}}
  os: {profile: flatcar, architecture: arm64}
---
# It claims a Host, and waits for someone to run the join command.
apiVersion: machine.remuda.io/v1beta1
kind: Machine
metadata: {name: on-a-host}
spec:
  account: edge
  provider: {userProvisioned: {hostSelector: {matchLabels: {site: edge}}}}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineHealthCheck
metadata: {name: zoned}
spec:
  selector: {matchLabels: {machine.remuda.io/deployment: zoned}}
  unhealthyConditions: [{type: Ready, status: Unknown, timeout: 1h}]
  reboot: {}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineAutoscaler
metadata: {name: classed}
spec:
  scaleTargetRef: {kind: MachineDeployment, name: classed}
  minReplicas: 1
  maxReplicas: 5
