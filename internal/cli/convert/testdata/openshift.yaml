apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: alibaba, namespace: openshift-machine-api}
spec:
  selector: {matchLabels: {pool: alibaba}}
  template:
    metadata: {labels: {pool: alibaba, machine.openshift.io/cluster-api-cluster: barn}}
    spec:
      providerSpec:
        value:
          kind: AlibabaCloudMachineProviderConfig
          instanceType: ecs.g7.large
          imageId: m-rhcos
          regionId: eu-central-1
          zoneId: eu-central-1b
          vpcId: vpc-1
          vSwitch: {type: Tags, tags: [{Key: tier, Value: private}]}
          securityGroups: [{type: ID, id: sg-1}, {type: Name, name: nodes}]
          resourceGroup: {type: Name, name: barn}
          bandwidth: {internetMaxBandwidthIn: 5, internetMaxBandwidthOut: 8}
          systemDisk: {category: cloud_essd, performanceLevel: PL2, size: 90, name: system}
          dataDisk: [{Size: 50, DiskEncryption: encrypted, KMSKeyID: key-1, DiskPreservation: PreserveDisk}]
          ramRoleName: barn-worker
          tenancy: host
          tag: [{Key: team, Value: hay}]
          password: s3cret-alibaba
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: aws, namespace: openshift-machine-api}
spec:
  selector: {matchLabels: {pool: aws}}
  template:
    metadata: {labels: {pool: aws, machine.openshift.io/cluster-api-cluster: barn}}
    spec:
      providerSpec:
        value:
          kind: AWSMachineProviderConfig
          instanceType: m7g.large
          ami: {filters: [{name: name, values: [rhcos-*]}]}
          placement: {region: eu-west-1, availabilityZone: eu-west-1c, tenancy: dedicated}
          placementGroupName: racks
          placementGroupPartition: 2
          subnet: {id: subnet-1}
          securityGroups: [{id: sg-1}, {filters: [{name: "tag:Name", values: [barn-node]}]}]
          publicIp: false
          iamInstanceProfile: {id: barn-worker}
          keyName: ops
          deviceIndex: 0
          networkInterfaceType: EFA
          spotMarketOptions: {maxPrice: "0.20"}
          loadBalancers: [{name: barn-int, type: network}]
          blockDevices:
          - ebs: {volumeSize: 90, volumeType: gp3, iops: 4000, throughputMib: 250, encrypted: true, kmsKey: {id: "", arn: "arn:aws:kms:eu-west-1:1:key/k"}}
          - {deviceName: /dev/sdf, ebs: {volumeSize: 200, volumeType: gp2, iops: 300, deleteOnTermination: false}}
          - {deviceName: /dev/sdg, virtualName: ephemeral0}
          tags: [{name: team, value: hay}]
          credentialsSecret: {name: barn-aws}
          userDataSecret: {name: arm-user-data}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: azure, namespace: openshift-machine-api}
spec:
  selector: {matchLabels: {pool: azure}}
  template:
    metadata: {labels: {pool: azure, machine.openshift.io/cluster-api-cluster: barn}}
    spec:
      providerSpec:
        value:
          kind: AzureMachineProviderSpec
          location: northeurope
          resourceGroup: barn-rg
          vmSize: Standard_D8s_v5
          zone: 2
          image: {publisher: redhat, offer: worker, sku: gen2, version: 4.10, resourceID: "", type: MarketplaceWithPlan}
          osDisk:
            osType: Linux
            diskSizeGB: 128
            cachingType: ReadOnly
            diskSettings: {ephemeralStorageLocation: Local}
            managedDisk: {storageAccountType: Standard_LRS}
          dataDisks: [{nameSuffix: logs, lun: 3, diskSizeGB: 64, deletionPolicy: Detach, managedDisk: {storageAccountType: UltraSSD_LRS}}]
          ultraSSDCapability: Enabled
          networkResourceGroup: net-rg
          vnet: barn-vnet
          subnet: workers
          securityGroup: barn-nsg
          applicationSecurityGroups: [web]
          publicIP: true
          publicLoadBalancer: barn
          internalLoadBalancer: barn-internal
          acceleratedNetworking: true
          managedIdentity: barn-identity
          sshPublicKey: c3NoLWVkMjU1MTkgQUFBQUMzTnphQzFsWkRJMU5URTVBQUFBSUFFQ0F3UUZCZ2NJQ1FvTERBME9EeEFSRWhNVUZSWVhHQmthR3h3ZEhoOGcgb3Bz
          securityProfile:
            encryptionAtHost: true
            settings: {securityType: TrustedLaunch, trustedLaunch: {uefiSettings: {secureBoot: Enabled}}}
          diagnostics: {boot: {storageAccountType: AzureManaged}}
          spotVMOptions: {maxPrice: 250m}
          tags: {team: hay}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: baremetal, namespace: openshift-machine-api}
spec:
  selector: {matchLabels: {pool: baremetal}}
  template:
    metadata: {labels: {pool: baremetal, machine.openshift.io/cluster-api-cluster: barn}}
    spec:
      providerSpec:
        value:
          hostSelector:
            matchLabels: {rack: r4}
            matchExpressions: [{key: disk, operator: "!=", values: [spinning]}]
          image: {url: "http://images.example.com/rhcos.qcow2", checksum: "http://images.example.com/rhcos.md5"}
          userData: {name: metal-user-data, namespace: metal}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: gcp, namespace: openshift-machine-api}
spec:
  selector: {matchLabels: {pool: gcp}}
  template:
    metadata: {labels: {pool: gcp, machine.openshift.io/cluster-api-cluster: barn}}
    spec:
      providerSpec:
        value:
          kind: GCPMachineProviderSpec
          projectID: barn-1
          region: europe-west4
          zone: europe-west4-a
          machineType: n1-standard-8
          disks:
          - boot: true
            autoDelete: true
            image: projects/rhcos-cloud/global/images/rhcos-9
            sizeGb: 128
            type: pd-ssd
            labels: {role: boot}
            encryptionKey: {kmsKey: {name: disks, keyRing: barn, location: global}, kmsKeyServiceAccount: kms@barn-1.example.com}
          - {sizeGb: 500, type: pd-standard, autoDelete: false}
          networkInterfaces: [{network: shared, subnetwork: workers, projectID: host-1, publicIP: true}]
          serviceAccounts: [{email: worker@barn-1.example.com, scopes: ["https://www.googleapis.com/auth/cloud-platform"]}]
          gpus: [{type: nvidia-tesla-t4, count: 2}]
          shieldedInstanceConfig: {secureBoot: Enabled, integrityMonitoring: Disabled}
          preemptible: true
          onHostMaintenance: Terminate
          restartPolicy: Never
          canIPForward: true
          deletionProtection: true
          targetPools: [ingress]
          tags: [barn-worker]
          labels: {team: hay}
          gcpMetadata: [{key: startup-script, value: "echo ${HOME}"}]
          resourceManagerTags: [{parentID: "12", key: env, value: prod}]
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: ibmcloud, namespace: openshift-machine-api}
spec:
  selector: {matchLabels: {pool: ibmcloud}}
  template:
    metadata: {labels: {pool: ibmcloud, machine.openshift.io/cluster-api-cluster: barn}}
    spec:
      providerSpec:
        value:
          kind: IBMCloudMachineProviderSpec
          region: eu-de
          zone: eu-de-2
          profile: bx2-8x32
          image: barn-rhcos
          vpc: barn-vpc
          resourceGroup: barn
          networkResourceGroup: net
          primaryNetworkInterface: {subnet: barn-compute-2, securityGroups: [barn-nodes]}
          bootVolume: {encryptionKey: "crn:v1:bluemix:public:kms:eu-de:a/1:2:key:3"}
          dedicatedHost: barn-host
          sshKeys: [ops]
          tags: [{name: team, value: hay}]
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: nutanix, namespace: openshift-machine-api}
spec:
  selector: {matchLabels: {pool: nutanix}}
  template:
    metadata: {labels: {pool: nutanix, machine.openshift.io/cluster-api-cluster: barn}}
    spec:
      providerSpec:
        value:
          kind: NutanixMachineProviderConfig
          cluster: {type: uuid, uuid: 11111111-2222-3333-4444-555555555551}
          subnets: [{type: name, name: vlan-40}]
          image: {type: name, name: barn-rhcos}
          project: {type: name, name: barn}
          vcpuSockets: 4
          vcpusPerSocket: 2
          memorySize: 16Gi
          systemDiskSize: 120Gi
          bootType: UEFI
          gpus: [{type: DeviceID, deviceID: 7864}]
          categories: [{key: team, value: hay}]
          dataDisks:
          - diskSize: 40Gi
            deviceProperties: {deviceType: Disk, adapterType: SCSI, deviceIndex: 1}
            storageConfig: {diskMode: Flash, storageContainer: {type: uuid, uuid: 11111111-2222-3333-4444-555555555552}}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: openstack, namespace: openshift-machine-api}
spec:
  selector: {matchLabels: {pool: openstack}}
  template:
    metadata: {labels: {pool: openstack, machine.openshift.io/cluster-api-cluster: barn}}
    spec:
      providerSpec:
        value:
          cloudsSecret: {name: barn-clouds}
          cloudName: barn
          flavor: m2.large
          availabilityZone: nova-b
          keyName: ops
          rootVolume: {sourceUUID: barn-rhcos, diskSize: 80, volumeType: fast, availabilityZone: cinder-b}
          additionalBlockDevices: [{name: etcd, sizeGiB: 10, storage: {type: Local}}]
          networks:
          - {filter: {name: machines}, subnets: [{uuid: subnet-v4}, {filter: {tags: "v6,barn"}}]}
          - {noAllowedAddressPairs: true, subnets: [{filter: {name: storage}}, {filter: {name: backup}}]}
          ports:
          - {networkID: net-sriov, vnicType: direct, portSecurity: false, trunk: false, profile: {trusted: "true"}, fixedIPs: [{subnetID: sriov}], nameSuffix: sriov}
          primarySubnet: subnet-v4
          securityGroups: [{filter: {}, name: barn-worker}, {uuid: sg-2}]
          serverGroupName: barn-worker
          trunk: true
          configDrive: true
          serverMetadata: {team: hay}
          tags: [barn]
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: powervs, namespace: openshift-machine-api}
spec:
  selector: {matchLabels: {pool: powervs}}
  template:
    metadata: {labels: {pool: powervs, machine.openshift.io/cluster-api-cluster: barn}}
    spec:
      providerSpec:
        value:
          kind: PowerVSMachineProviderConfig
          serviceInstance: {type: ID, id: workspace-1}
          image: {type: Name, name: barn-rhcos}
          network: {type: RegEx, regex: ^DHCP.*_Private$}
          keyPairName: ops
          systemType: e980
          processorType: capped
          processors: 1.5
          memoryGiB: 64
          loadBalancers: [{name: barn-api, type: Application}]
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: vsphere, namespace: openshift-machine-api}
spec:
  selector: {matchLabels: {pool: vsphere}}
  template:
    metadata: {labels: {pool: vsphere, machine.openshift.io/cluster-api-cluster: barn}}
    spec:
      providerSpec:
        value:
          kind: VSphereMachineProviderSpec
          template: barn-rhcos
          numCPUs: 8
          numCoresPerSocket: 4
          memoryMiB: 24576
          diskGiB: 120
          snapshot: base
          dataDisks: [{name: images, sizeGiB: 40, provisioningMode: EagerlyZeroed}]
          tagIDs: ["urn:vmomi:InventoryServiceTag:1:GLOBAL"]
          network:
            devices:
            - {networkName: machines, nameservers: [192.0.2.53], addressesFromPools: [{group: ipam.example.com, resource: pools, name: machines}]}
            - {networkName: storage}
          workspace: {server: vcenter.example.com, datacenter: east, datastore: /east/datastore/fast, folder: /east/vm/barn, resourcePool: /east/host/c1//Resources, vmGroup: left}
