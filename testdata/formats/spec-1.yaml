version: 1
name: edge
release: v1.0
distro: debian
suite: trixie
arch: amd64
mirror: https://mirror.example.net/debian
security_mirror: https://mirror.example.net/debian-security
fallback_mirrors: ["https://snapshots.example.net/{time}"]
node_mirror: https://apt.example.net/debian
keyring: archive.asc
engine: debootstrap
packages:
  add: [htop]
  remove: [tcpdump]
  only: [nftables, tcpdump]
kernel: linux-image-cloud-amd64
keep: [docs, graphics, hwdb, locales, media, sensors, sound]
payload: https://releases.example.net/routerd-linux-amd64.tar.gz
payload_sha256: 01ba4719c80b6fe911b091a7c05124b64eeece964e09c058ef8f9805daca546b
overlay: [site]
default_config: router.yaml
login_user: ops
console: locked
trusted_keys: [release.pub]
require_signature: true
kernel_args: [mitigations=auto]
