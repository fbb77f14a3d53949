version: 1
base_url: https://config.example.net/routerd
defaults:
  ssh_key: ops.pub
  user_data: common.yaml
  report_url: https://status.example.net/report
nodes:
  - hostname: rt07
    vmid: 107
    role: onprem-router
    config: configs/rt07/
    delivery: disk
    login_user: ops
    password_hash: '$6$sample$A30XJHk2t.K7boPdiEI395fsPcxv5rEwQl6KrCIqllsIYKR3dU137zzwPWLRBfmcWaJ13VhO1vYLR6qKSsl1C/'
    disable_root: true
    ssh_pwauth: false
    transport_secret_ref: vault:rt07
    state_size: 1G
    iso_storage: isos
    snippet_storage: snippets
    disk_storage: tank
    seed_slot: ide2
    config_slot: scsi4
    state_slot: scsi5
  - hostname: rt08
    vmid: 108
    format: vfat
    config: configs/edge.yaml
    config_version: 8
    keep_uplink_dhcp: true
    mac: "bc:24:11:00:00:08"
    address: [192.0.2.8/24, "2001:db8::8/64"]
    gateway: 192.0.2.1
    dns: 192.0.2.53
    state: false
  - hostname: rt09
    provider: metal
    config: configs/edge.yaml
    delivery: customize
    network_config: network.yaml
  - hostname: edge1
    provider: aws
    ssh_key: ""
    ssh_authorized_keys: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB ops
    config_url: https://config.example.net/edge1.tar.zst
    config_sha256: 01ba4719c80b6fe911b091a7c05124b64eeece964e09c058ef8f9805daca546b
    config_public_key: RWSvWwLMKR4jrrbx/Cx6mO6vbxDMfAcM+wa6zrMZ4Udq0EmvYeG3KxzQ
    config_signature_url: https://config.example.net/edge1.sig
