# A cluster of machines that you already have.
#   on the head:   sudo hpcagent init -f FILE, then sudo hpcagent token for each node
#   on each node:  sudo hpcagent join TOKEN
version: 1
name: demo
provider:
  type: none
# network:
#   cidr: 10.0.0.0/24  # needed if the head is in several private networks
pools:
  - name: compute      # a Slurm partition; nodes are compute-001, compute-002, ...
    count: 10          # how many may join
storage:
  home: nfs            # nfs (from the head) | none | {server: ..., path: ...}
users:
  - name: hpcuser
