name: hpcagent
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The hpcagent maintainers
description: |
  Turn blank machines into a Slurm and MPI cluster
  hpcagent joins VMs or existing machines to a head and sets up munge, Slurm,
  NFS and OpenMPI on them.
contents:
  - {src: "dist/lib/hpcagent/hpcagent-linux-${ARCH}", dst: /usr/bin/hpcagent, expand: true}
  - {src: dist/lib/hpcagent/, dst: /usr/lib/hpcagent, type: tree}
  - {src: packaging/units/*, dst: /usr/lib/systemd/system/}
  - {src: dist/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: dist/share/bash-completion/completions/hpcagent, dst: /usr/share/bash-completion/completions/}
  - {src: dist/share/fish/vendor_completions.d/hpcagent.fish, dst: /usr/share/fish/vendor_completions.d/}
  - {src: dist/share/zsh/site-functions/_hpcagent, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {src: dist/share/zsh/site-functions/_hpcagent, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: docs/*, dst: /usr/share/doc/hpcagent/}
scripts:
  postinstall: packaging/scripts/postinstall
  preremove: packaging/scripts/preremove
overrides:
  deb:
    recommends: [openssh-client]
    suggests: [qemu-system, qemu-utils, mmdebstrap, fakeroot, uidmap]
  rpm:
    recommends: [openssh-clients]
