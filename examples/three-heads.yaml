# A cluster that outlives any one head. Its homes and Slurm's state are on a share of the cloud's.
version: 1
name: lasting
provider:
  type: aws
  zone: eu-west-1a
network:
  allowed_ips: [203.0.113.7]
head:
  count: 3
  flavor: m7i.large
pools:
  - flavor: c7i.4xlarge
    count: 4
storage:
  managed:
    - path: /home
