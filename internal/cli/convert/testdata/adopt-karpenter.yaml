apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: batch}
spec:
  weight: 10
  limits: {cpu: "200"}
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized}
  template:
    metadata: {labels: {team: data}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      expireAfter: 720h
      taints: [{key: batch, effect: NoSchedule}]
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
      - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m6i, c6i]}
      - {key: karpenter.k8s.aws/instance-size, operator: In, values: [large]}
      - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["5"]}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  role: nodes
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: shop}}]
  securityGroupSelectorTerms: [{name: nodes}]
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 80Gi, volumeType: gp3, encrypted: true}}]
  kubelet: {maxPods: 58, kubeReserved: {cpu: 100m}}
  userData: echo s3cret
  detailedMonitoring: true
status:
  instanceProfile: shop_123
  subnets: [{id: subnet-0b, zone: eu-west-1b}, {id: subnet-0a, zone: eu-west-1a}]
  amis:
  - {id: ami-0a, requirements: [{key: kubernetes.io/arch, operator: In, values: [arm64]}]}
  - {id: ami-0b, requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: batch-x7k2p
  labels:
    karpenter.sh/nodepool: batch
    karpenter.sh/capacity-type: on-demand
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m5.xlarge
    topology.kubernetes.io/zone: eu-west-1b
status: {providerID: "aws:///eu-west-1b/i-01", nodeName: ip-10-0-1-5.eu-west-1.compute.internal, imageID: ami-09}
