apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: lab, namespace: fleet}
spec:
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: lab-cp}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereCluster, name: lab}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereCluster
metadata: {name: lab, namespace: fleet}
spec: {server: vcenter.example.com, identityRef: {kind: Secret, name: lab-login}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: lab, namespace: fleet}
spec:
  template:
    spec:
      datacenter: dc
      datastore: fast
      resourcePool: /dc/host/main/Resources
      template: ubuntu
      cloneMode: linkedClone
      numCPUs: 4
      memoryMiB: 16384
      diskGiB: 40
      os: Linux
      powerOffMode: trySoft
      network: {devices: [{networkName: lan, dhcp4: true}]}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: lab-cp, namespace: fleet}
spec:
  replicas: 3
  version: v1.34.3
  machineTemplate: {spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: lab}}}
  kubeadmConfigSpec: {clusterConfiguration: {apiServer: {certSANs: [api.example.com]}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: join, namespace: fleet}
spec:
  template:
    spec:
      files: [{path: /etc/token, content: s3cret}]
      joinConfiguration:
        nodeRegistration:
          name: '{{ local_hostname }}'
          kubeletExtraArgs:
          - {name: cloud-provider, value: external}
          - {name: node-labels, value: "team=shop,tier=web"}
          - {name: register-with-taints, value: "team=shop:NoSchedule"}
          - {name: max-pods, value: "60"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: lab-web
  namespace: fleet
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "1"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "9"
spec:
  clusterName: lab
  replicas: 2
  deletion: {order: Oldest}
  rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}}
  template:
    metadata:
      labels: {node-role.kubernetes.io/web: ""}
      annotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/backup: velero}
    spec:
      clusterName: lab
      version: v1.34.3
      minReadySeconds: 30
      deletion: {nodeDrainTimeoutSeconds: 600}
      bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: join}}
      infrastructureRef: {kind: VSphereMachineTemplate, name: lab}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata: {name: lab-web, namespace: fleet}
spec:
  clusterName: lab
  selector: {matchLabels: {cluster.x-k8s.io/deployment-name: lab-web}}
  checks: {nodeStartupTimeoutSeconds: 900, unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}]}
  remediation: {triggerIf: {unhealthyLessThanOrEqualTo: 2}}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: aws, namespace: fleet}
spec: {infrastructureRef: {kind: AWSCluster, name: aws}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AWSCluster
metadata: {name: aws, namespace: fleet}
spec: {region: eu-west-1, sshKeyName: ops}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AWSMachineTemplate
metadata: {name: aws, namespace: fleet}
spec:
  template:
    spec:
      instanceType: m6i.large
      iamInstanceProfile: nodes
      rootVolume: {size: 50, type: gp3}
      spotMarketOptions: {}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata: {name: aws, namespace: fleet}
spec:
  clusterName: aws
  replicas: 1
  template:
    spec:
      version: v1.34.3
      failureDomain: eu-west-1a
      nodeDrainTimeout: 5m
      bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: join}}
      infrastructureRef: {kind: AWSMachineTemplate, name: aws}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: azure, namespace: fleet}
spec: {infrastructureRef: {kind: AzureCluster, name: azure}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureCluster
metadata: {name: azure, namespace: fleet}
spec: {location: westeurope, subscriptionID: 11111111-2222-3333-4444-555555555555, networkSpec: {subnets: [{name: nodes, role: node}]}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureMachineTemplate
metadata: {name: azure, namespace: fleet}
spec:
  template:
    spec:
      vmSize: Standard_D4s_v5
      osDisk: {osType: Linux, diskSizeGB: 64}
      image: {marketplace: {publisher: Canonical, offer: ubuntu-24_04-lts, sku: server, version: latest}}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata: {name: azure, namespace: fleet}
spec:
  clusterName: azure
  replicas: 1
  template:
    spec:
      version: v1.34.3
      failureDomain: "2"
      nodeDrainTimeout: 5m
      bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: join}}
      infrastructureRef: {kind: AzureMachineTemplate, name: azure}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: openstack, namespace: fleet}
spec: {infrastructureRef: {kind: OpenStackCluster, name: openstack}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackCluster
metadata: {name: openstack, namespace: fleet}
spec: {identityRef: {name: clouds, cloudName: prod}, managedSecurityGroups: {}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata: {name: openstack, namespace: fleet}
spec:
  template:
    spec:
      flavor: m1.large
      image: {filter: {name: ubuntu}}
      rootVolume: {sizeGiB: 40}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata: {name: openstack, namespace: fleet}
spec:
  clusterName: openstack
  replicas: 1
  template:
    spec:
      version: v1.34.3
      failureDomain: nova
      nodeDrainTimeout: 5m
      bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: join}}
      infrastructureRef: {kind: OpenStackMachineTemplate, name: openstack}
