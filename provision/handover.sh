# Runs as root on the head, with an archive on stdin. It may run any number of times.
set -eu
folder=$(mktemp -d /run/hpcagent-handover.XXXXXX)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
tar -xm
# A run whose caller was interrupted may still be at work. One whose upload has stalled waits for hours, so it must not have the lock.
exec 9>/run/hpcagent-handover.lock
flock 9
if [ -e host_key ]; then
  install -m 600 host_key /etc/ssh/hpcagent.new
  mv /etc/ssh/hpcagent.new /etc/ssh/ssh_host_ed25519_key
  mv host_key.pub /etc/ssh/ssh_host_ed25519_key.pub
  systemctl try-reload-or-restart sshd.service || true
  if ! cmp -s hpcagent /usr/local/bin/hpcagent; then
    install -m 755 hpcagent /usr/local/bin/hpcagent
    # A head that boots from the data disk has started with its predecessor's.
    if [ -e /var/lib/hpcagent/bin ]; then
      ln -sf /usr/local/bin/hpcagent /var/lib/hpcagent/bin/hpcagent
      systemctl try-restart hpcagent-headd.service hpcagent-agent.service
    fi
  fi
fi
[ ! -e firewall ] || sh -eu firewall
/usr/local/bin/hpcagent init -f cluster.yaml --seed request $([ ! -e backup ] || echo --restore backup)
# For nodes of another architecture. The folder is on the data disk, which 'init' has mounted.
served=/var/lib/hpcagent/head/binaries
for build in build.*; do
  [ ! -e "$build" ] || { mkdir -p "$served" && cp "$build" "$served/new" && sync "$served/new" && mv "$served/new" "$served/${build#build.}"; }
done
[ ! -e autoscaler ] || { install -m 600 autoscaler $served.new && sync $served.new && mv $served.new /var/lib/hpcagent/head/autoscaler.json; }
[ ! -e autoscaler ] || /usr/local/bin/hpcagent share-files
