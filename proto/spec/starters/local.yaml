# A cluster of QEMU VMs on this machine. Start it with: hpcagent up -f FILE
version: 1
name: demo
provider:
  type: local
  egress: true         # false cuts the guests off from the outside
image: debian-13       # debian-12, or the path or https URL of a cloud image
head:
  flavor: 2cpu-2gb
pools:
  - name: compute      # a Slurm partition; nodes are compute-001, compute-002, ...
    count: 2
    flavor: 2cpu-2gb
users:
  - name: hpcuser
