# A cluster in OVHcloud's Public Cloud. Set the OVH_* credentials, then: hpcagent up -f FILE
version: 1
name: demo
provider:
  type: ovh
  region: GRA11
  project: your-project-id
  vlan_id: 212              # a vRack VLAN that the project does not use yet
image: Debian 13
network:
  cidr: 192.168.100.0/24
  allowed_ips:              # who can reach SSH on the head
    - 203.0.113.7           # replace this with your public address
head:
  flavor: b3-8
pools:
  - name: compute           # a Slurm partition; nodes are compute-001, compute-002, ...
    count: 2
    flavor: b3-8
storage:
  data_gb: 100              # the head's volume, with the homes; it outlives 'down'
users:
  - name: hpcuser
