# The routers of one fleet. `routerd-iso fleet fleet.yaml -o out/fleet` checks this
# file, and writes each node's seed and the commands that attach it.
# Paths are relative to this file. `routerd-iso schema fleet` describes every key.
version: 1

# Where you will serve out/fleet/www/. Without it, configs go on a disk.
# base_url: https://config.example.net/routerd

# Any key of a node can stand here. A node's own value replaces it.
defaults:
  provider: pve                     # or aws, azure, oci, metal
  # ssh_key: ops.pub                # a file of public keys; or list them:
  # ssh_authorized_keys: [ssh-ed25519 AAAA... ops]
  # user_data: common.yaml          # your own #cloud-config or script
  # disk_storage: local-lvm         # the Proxmox storage for state disks

# Or name a CSV file that has these keys as its columns: `nodes: nodes.csv`
nodes:
  - hostname: rt01
    vmid: 101
    role: onprem-router
    # links: [wan, lan]             # its cards in `routerd-iso lab`
    # config: configs/rt01/         # router.yaml, and optionally secrets/
    # delivery: url                 # or follow, for changes without a reboot; disk; customize
    # vars: {site: 1}                 # for ${site} in a router.yaml.tmpl

  # A node that has no DHCP server to start from:
  # - hostname: rt02
  #   vmid: 102
  #   mac: "bc:24:11:00:00:02"
  #   address: 192.0.2.2/24
  #   gateway: 192.0.2.1
  #   dns: 192.0.2.53
