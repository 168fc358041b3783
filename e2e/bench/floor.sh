# The bare minimum for one host of a Slurm cluster. All is known ahead, the key is fixed, and nothing is checked.
# Arguments: the host's place (0 for the head), the number of nodes, and "nfs" or "none".
place=$1 nodes=$2 home=$3
printf 'floor%.0s' {1..26} >/etc/munge/munge.key
printf '127.0.0.1 localhost\n192.168.100.50 host50\n' >/etc/hosts
for ((number = 60; number < 60 + nodes; number++)); do echo "192.168.100.$number host$number"; done >>/etc/hosts

tracking=linuxproc tasks=none cgroups=disabled
[[ $home == nfs ]] && tracking=cgroup tasks=cgroup,task/affinity cgroups=autodetect
echo "CgroupPlugin=$cgroups" >/etc/slurm/cgroup.conf
printf '%s\n' ClusterName=floor SlurmctldHost=host50 SlurmUser=slurm SelectType=select/cons_tres MpiDefault=pmix \
  StateSaveLocation=/var/lib/slurm/slurmctld SlurmctldPidFile=/run/slurmctld/pid SlurmdSpoolDir=/var/lib/slurm/slurmd \
  "ProctrackType=proctrack/$tracking" "TaskPlugin=task/$tasks" \
  "NodeName=host[60-$((59 + nodes))] CPUs=1" "PartitionName=all Nodes=ALL Default=YES" >/etc/slurm/slurm.conf

case $place:$home in
  0:none) systemctl restart munge slurmctld ;;
  0:nfs)
    echo '/home 192.168.100.0/24(rw,no_subtree_check,fsid=1)' >/etc/exports
    systemctl restart munge slurmctld nfs-server ;;
  *:none) systemctl restart munge slurmd ;;
  *:nfs)
    systemctl restart munge &
    until mount -t nfs4 -o retry=0 host50:/home /home 2>/dev/null; do sleep 0.3; done
    wait
    systemctl start slurmd ;;
esac
