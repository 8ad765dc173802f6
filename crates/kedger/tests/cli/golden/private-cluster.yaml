apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: shop.example.com
spec:
  DisableSubnetTags: true
  api:
    loadBalancer:
      class: Network
      sslCertificate: arn:aws-us-gov:acm:us-gov-west-1:1:certificate/a
      type: Internal
  authorization:
    rbac: {}
  cloudLabels:
    Team: shop
  cloudProvider: aws
  configBase: s3://shop-state/k8s/shop.example.com
  dnsZone: example.com
  etcdClusters:
  - cpuRequest: 200m
    etcdMembers:
    - encryptedVolume: false
      instanceGroup: control-plane-us-gov-west-1c
      name: c
      volumeType: io2
    manager:
      backupRetentionDays: 90
    memoryRequest: 100Mi
    name: main
  iam:
    allowContainerRegistry: true
    legacy: false
  kubelet:
    anonymousAuth: false
    maxPods: 50
  kubernetesApiAccess:
  - 10.0.0.0/8
  - pl-1a
  kubernetesVersion: v1.34.3
  masterPublicName: k8s.example.com
  networkCIDR: 10.8.0.0/16
  networking:
    calico: {}
  nonMasqueradeCIDR: 100.64.0.0/10
  sshAccess:
  - 10.0.0.0/8
  - pl-1a
  subnets:
  - cidr: 10.8.64.0/18
    name: us-gov-west-1a
    type: Private
    zone: us-gov-west-1a
  - cidr: 10.8.128.0/18
    name: us-gov-west-1b
    type: Private
    zone: us-gov-west-1b
  - cidr: 10.8.192.0/18
    name: us-gov-west-1c
    type: Private
    zone: us-gov-west-1c
  - cidr: 10.8.0.0/21
    name: utility-us-gov-west-1a
    type: Utility
    zone: us-gov-west-1a
  - cidr: 10.8.8.0/21
    name: utility-us-gov-west-1b
    type: Utility
    zone: us-gov-west-1b
  - cidr: 10.8.16.0/21
    name: utility-us-gov-west-1c
    type: Utility
    zone: us-gov-west-1c
  topology:
    bastion:
      bastionPublicName: bastion.shop.example.com
    dns:
      type: Private
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  labels:
    kops.k8s.io/cluster: shop.example.com
  name: bastions
spec:
  image: ami-2
  machineType: t3.micro
  maxSize: 1
  minSize: 1
  nodeLabels:
    kops.k8s.io/instancegroup: bastions
  role: Bastion
  subnets:
  - us-gov-west-1a
  - us-gov-west-1b
  - us-gov-west-1c
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  labels:
    kops.k8s.io/cluster: shop.example.com
  name: control-plane-us-gov-west-1c
spec:
  additionalSecurityGroups:
  - sg-1
  associatePublicIp: false
  image: ami-1
  machineType: m7g.large
  maxSize: 1
  minSize: 1
  nodeLabels:
    kops.k8s.io/instancegroup: control-plane-us-gov-west-1c
  role: Master
  rootVolumeSize: 40
  rootVolumeType: gp2
  subnets:
  - us-gov-west-1c
  tenancy: dedicated
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  labels:
    kops.k8s.io/cluster: shop.example.com
  name: nodes-us-gov-west-1a
spec:
  associatePublicIp: false
  image: ami-3
  machineType: c7i.large
  maxSize: 1
  minSize: 1
  mixedInstancesPolicy:
    instances:
    - c7i.large
    - c6i.large
  nodeLabels:
    kops.k8s.io/instancegroup: nodes-us-gov-west-1a
  role: Node
  rootVolumeSize: 80
  subnets:
  - us-gov-west-1a
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  labels:
    kops.k8s.io/cluster: shop.example.com
  name: nodes-us-gov-west-1b
spec:
  associatePublicIp: false
  image: ami-3
  machineType: c7i.large
  maxSize: 2
  minSize: 2
  mixedInstancesPolicy:
    instances:
    - c7i.large
    - c6i.large
  nodeLabels:
    kops.k8s.io/instancegroup: nodes-us-gov-west-1b
  role: Node
  rootVolumeSize: 80
  subnets:
  - us-gov-west-1b
