# Runs as root on a head that is about to be deleted, with the paths that must reach their disks.
# It says a line when they have. If the head is still there when stdin ends, it goes on as before.
trap '' HUP PIPE
systemctl stop hpcagent-agent.service
# Slurm writes a change up to 5 s late, and all of them as it ends.
systemctl stop slurmctld.service
timeout 1m sync --file-system "$@"
echo parked
timeout 30m cat
systemctl start hpcagent-agent.service
