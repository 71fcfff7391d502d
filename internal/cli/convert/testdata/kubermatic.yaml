apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: alibaba, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: alibaba}}
  template:
    metadata: {labels: {pool: alibaba}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: ubuntu
          cloudProvider: alibaba
          cloudProviderSpec:
            accessKeyID: {secretKeyRef: {namespace: kube-system, name: cloud, key: id}}
            accessKeySecret: s3cret-alibaba
            regionID: eu-central-1
            zoneID: eu-central-1a
            instanceType: ecs.g7.large
            vSwitchID: vsw-1
            securityGroupID: sg-1
            internetMaxBandwidthOut: "10"
            diskType: cloud_ssd
            diskSize: "60"
            labels: {team: hay}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: aws, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: aws}}
  template:
    metadata: {labels: {pool: aws}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: rhel
          cloudProvider: aws
          cloudProviderSpec:
            accessKeyId: {secretKeyRef: {namespace: kube-system, name: cloud, key: id}}
            secretAccessKey: {value: s3cret-aws}
            assumeRoleARN: arn:aws:iam::1:role/machines
            region: eu-north-1
            availabilityZone: eu-north-1a
            vpcId: vpc-1
            subnetId: subnet-1
            securityGroupIDs: [sg-1]
            instanceType: m7i.large
            instanceProfile: nodes
            ami: ami-1
            diskSize: 50
            diskType: io1
            diskIops: 900
            ebsVolumeEncrypted: true
            isSpotInstance: true
            spotInstanceConfig: {maxPrice: "0.05", persistentRequest: true, interruptionBehavior: hibernate}
            tags: {team: hay}
          operatingSystemSpec: {distUpgradeOnBoot: true, rhelSubscriptionManagerPassword: s3cret-rhel}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: azure, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: azure}}
  template:
    metadata: {labels: {pool: azure}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: flatcar
          cloudProvider: azure
          cloudProviderSpec:
            subscriptionID: {secretKeyRef: {namespace: kube-system, name: cloud, key: subscription}}
            tenantID: {secretKeyRef: {namespace: kube-system, name: cloud, key: tenant}}
            clientID: {secretKeyRef: {namespace: kube-system, name: cloud, key: client}}
            clientSecret: s3cret-azure
            location: swedencentral
            resourceGroup: barn
            vnetResourceGroup: net
            vnetName: barn
            subnetName: nodes
            routeTableName: routes
            securityGroupName: nodes
            vmSize: Standard_D4s_v5
            availabilitySet: nodes
            imageReference: {publisher: kinvolk, offer: flatcar, sku: stable, version: latest}
            imagePlan: {publisher: kinvolk, product: flatcar, name: stable}
            osDiskSize: 40
            osDiskSKU: Premium_LRS
            dataDiskSize: 100
            dataDiskSKU: Standard_LRS
            assignPublicIP: true
            publicIPSKU: standard
            enableAcceleratedNetworking: true
            enableBootDiagnostics: true
            securityProfile: {securityType: TrustedLaunch, vTpmEnabled: false}
          operatingSystemSpec: {disableAutoUpdate: false}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: clouddirector, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: clouddirector}}
  template:
    metadata: {labels: {pool: clouddirector}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: ubuntu
          cloudProvider: vmware-cloud-director
          cloudProviderSpec:
            url: https://vcd.example.com
            organization: barn
            apiToken: s3cret-vcd
            vdc: east
            vapp: nodes
            catalog: images
            template: ubuntu
            network: routed
            networks: [storage]
            ipAllocationMode: POOL
            cpus: 4
            cpuCores: 2
            memoryMB: 8192
            diskSizeGB: 40
            diskBusType: nvme
            diskIOPS: 500
            storageProfile: fast
            sizingPolicy: medium
            placementPolicy: left
            metadata: {team: hay}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: digitalocean, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: digitalocean}}
  template:
    metadata: {labels: {pool: digitalocean}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: ubuntu
          cloudProvider: digitalocean
          cloudProviderSpec:
            token: {secretKeyRef: {namespace: kube-system, name: cloud, key: token}}
            region: ams3
            size: s-4vcpu-8gb
            backups: true
            ipv6: true
            monitoring: true
            private_networking: true
            tags: [hay]
          sshPublicKeys: ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g ops\n"]
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: edge, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: edge}}
  template:
    metadata: {labels: {pool: edge}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: ubuntu
          cloudProvider: edge
          cloudProviderSpec:
            {}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: gcp, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: gcp}}
  template:
    metadata: {labels: {pool: gcp}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: ubuntu
          cloudProvider: gce
          cloudProviderSpec:
            serviceAccount: {secretKeyRef: {namespace: kube-system, name: cloud, key: account}}
            projectID: barn-1
            zone: europe-north1-b
            machineType: e2-standard-4
            diskSize: 50
            diskType: pd-balanced
            subnetwork: projects/host-1/regions/europe-north1/subnetworks/nodes
            assignPublicIPAddress: false
            provisioningModel: SPOT
            automaticRestart: false
            enableNestedVirtualization: true
            minCPUPlatform: Intel Ice Lake
            guestOSFeatures: [GVNIC]
            tags: [nodes]
            labels: {team: hay}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: hetzner, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: hetzner}}
  template:
    metadata: {labels: {pool: hetzner}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: ubuntu
          cloudProvider: hetzner
          cloudProviderSpec:
            token: s3cret-hetzner
            serverType: cx32
            datacenter: hel1-dc2
            image: "1234"
            networks: [barn]
            firewalls: [nodes]
            assignPublicIPv4: false
            placementGroupPrefix: nodes
            labels: {team: hay}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: kubevirt, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: kubevirt}}
  template:
    metadata: {labels: {pool: kubevirt}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: ubuntu
          cloudProvider: kubevirt
          cloudProviderSpec:
            auth: {kubeconfig: {value: s3cret-kubevirt}}
            clusterName: barn
            virtualMachine:
              preference: {name: linux, kind: VirtualMachinePreference}
              dnsPolicy: None
              dnsConfig: {nameservers: [192.0.2.53], options: [{name: ndots, value: "2"}]}
              evictionStrategy: LiveMigrate
              enableNetworkMultiQueue: false
              location: {region: east, zone: east-1}
              providerNetwork: {name: ovn, vpc: {name: barn, subnet: {name: nodes}}}
              template:
                cpus: "2"
                memory: 4096M
                primaryDisk: {source: registry, osImage: registry.example.com/ubuntu:24.04, size: 20Gi, storageClassName: fast, storageAccessType: ReadWriteMany, extraHeaders: ["Authorization: s3cret-header"]}
                secondaryDisks: [{size: 50Gi, storageClassName: slow}]
            affinity: {nodeAffinityPreset: {type: hard, key: rack, values: [r4]}}
            topologySpreadConstraints: [{topologyKey: rack, maxSkew: "2", whenUnsatisfiable: DoNotSchedule}]
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: linode, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: linode}}
  template:
    metadata: {labels: {pool: linode}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: ubuntu
          cloudProvider: linode
          cloudProviderSpec:
            token: {secretKeyRef: {namespace: kube-system, name: cloud, key: token}}
            region: nl-ams
            type: g6-standard-4
            backups: true
            private_networking: true
            tags: [hay]
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: nutanix, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: nutanix}}
  template:
    metadata: {labels: {pool: nutanix}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: ubuntu
          cloudProvider: nutanix
          cloudProviderSpec:
            endpoint: prism.example.com
            port: "9441"
            proxyURL: http://proxy.example.com:3128
            username: machines
            password: {secretKeyRef: {namespace: kube-system, name: cloud, key: password}}
            allowInsecure: true
            clusterName: east
            projectName: barn
            subnetName: vlan-40
            additionalSubnetNames: [vlan-41]
            imageName: ubuntu
            cpus: 2
            cpuCores: 4
            cpuPassthrough: true
            memoryMB: 8192
            diskSize: 40
            categories: {team: hay}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: opennebula, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: opennebula}}
  template:
    metadata: {labels: {pool: opennebula}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: ubuntu
          cloudProvider: opennebula
          cloudProviderSpec:
            endpoint: https://one.example.com/RPC2
            username: machines
            password: s3cret-one
            cpu: 0.5
            vcpu: 2
            memory: 4096
            image: ubuntu
            datastore: images
            diskSize: 20480
            network: nodes
            enableVNC: true
            vmTemplateExtra: {SCHED_REQUIREMENTS: RACK="4"}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: openstack, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: openstack}}
  template:
    metadata: {labels: {pool: openstack}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: ubuntu
          cloudProvider: openstack
          cloudProviderSpec:
            identityEndpoint: {secretKeyRef: {namespace: kube-system, name: cloud, key: url}}
            applicationCredentialID: {secretKeyRef: {namespace: kube-system, name: cloud, key: id}}
            applicationCredentialSecret: {secretKeyRef: {namespace: kube-system, name: cloud, key: secret}}
            region: east
            tenantName: barn
            flavor: m2.large
            image: ubuntu
            availabilityZone: nova-b
            networks: [11111111-2222-3333-4444-555555555553, storage]
            subnet: nodes
            securityGroups: [{configMapKeyRef: {namespace: kube-system, name: settings, key: group}}]
            floatingIpPool: public
            rootDiskSizeGB: 40
            rootDiskVolumeType: fast
            serverGroup: nodes
            configDrive: true
            computeAPIVersion: "2.70"
            trustDevicePath: true
            tags: {team: hay}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: vsphere, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: vsphere}}
  template:
    metadata: {labels: {pool: vsphere}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: ubuntu
          cloudProvider: vsphere
          cloudProviderSpec:
            vsphereURL: vcenter.example.com
            username: machines
            password: s3cret-vsphere
            datacenter: east
            cluster: c1
            resourcePool: nodes
            folder: barn
            datastoreCluster: fast
            templateVMName: ubuntu
            vmNetName: machines
            cpus: 4
            memoryMB: 8192
            diskSizeGB: 40
            vmAntiAffinity: true
            vmGroup: left
            tags: [{id: "urn:vmomi:InventoryServiceTag:1:GLOBAL"}, {name: team, categoryID: c}]
          network: {cidr: 192.0.2.10/24, gateway: 192.0.2.1, dns: {servers: [192.0.2.53]}}
---
apiVersion: cluster.k8s.io/v1alpha1
kind: MachineDeployment
metadata: {name: vultr, namespace: kube-system}
spec:
  selector: {matchLabels: {pool: vultr}}
  template:
    metadata: {labels: {pool: vultr}}
    spec:
      versions: {kubelet: 1.33.2}
      providerSpec:
        value:
          operatingSystem: ubuntu
          cloudProvider: vultr
          cloudProviderSpec:
            apiKey: {secretKeyRef: {namespace: kube-system, name: cloud, key: key}}
            region: ams
            plan: vc2-4c-8gb
            osId: 1743
            enableIPv6: true
            vpcId: [11111111-2222-3333-4444-555555555554]
            enableVPC2: true
            tags: [hay]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: kube-system}
data: {group: nodes}
---
apiVersion: v1
kind: Secret
metadata: {name: cloud, namespace: kube-system}
stringData: {url: "https://s3cret.example.com", token: s3cret-token}
