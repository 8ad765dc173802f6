# One control-plane machine and two workers on this host. As root:
#
#   kedger create -f examples/cluster.yaml
#   kedger update cluster demo.k8s.local --yes --admin
#   kedger validate cluster demo.k8s.local --wait 5m
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: demo.k8s.local
spec:
  cloudProvider: local
  kubernetesVersion: 1.34.3
  networking:
    kubenet: {}
  subnets:
  - name: local-a
    zone: local-a
  etcdClusters:
  - name: main
    etcdMembers:
    - name: a
      instanceGroup: control-plane
  - name: events
    etcdMembers:
    - name: a
      instanceGroup: control-plane
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane
  labels:
    kops.k8s.io/cluster: demo.k8s.local
spec:
  role: Master
  minSize: 1
  maxSize: 1
  subnets:
  - local-a
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
  labels:
    kops.k8s.io/cluster: demo.k8s.local
spec:
  role: Node
  minSize: 2
  maxSize: 2
  subnets:
  - local-a
