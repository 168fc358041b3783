# A cluster on any platform, from a Terraform module of your own: hpcagent up -f FILE
version: 1
name: demo
provider:
  type: terraform
  module: ./my-cloud        # it must follow the contract in docs/own-module.md
  # settings:               # further inputs of the module
  #   zone: north-1
network:
  cidr: 192.168.100.0/24
  allowed_ips:              # who can reach SSH on the head
    - 203.0.113.7           # replace this with your public address
pools:
  - name: compute           # a Slurm partition; nodes are compute-001, compute-002, ...
    count: 2
users:
  - name: hpcuser
