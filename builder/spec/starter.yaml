# What goes into the image. Every key is optional, flags override it, and paths
# are relative to this file. Build it with: routerd-iso build
version: 1
name: routerd-live
# release: v1                # boot menu, file name and /etc/routerd-live-version

distro: ubuntu               # or debian
# suite: noble               # ubuntu: noble, jammy, resolute; debian: trixie, bookworm
# arch: arm64                # the default is amd64

# routerd's release archive: a file, an unpacked folder, or a URL with its digest.
# payload: routerd-linux-amd64.tar.gz
# payload_sha256: ...

# Extras for routerd: bfd, dpi (TrafficFlowLog), python, aws, azure.
features: []

packages:
  add: []                    # such as mtr-tiny, or debs/tool_1.0_amd64.deb
  remove: []                 # such as cron
# repositories:              # other signed apt archives
#   - {name: frr, url: "https://deb.frrouting.org/frr", components: [frr-stable], key: frr.gpg}
# hardware: virtual          # a smaller image, with only the drivers for hypervisors and clouds
# keep: [docs]               # trimmed by default: docs, locales, hwdb, sound, graphics, media, sensors

# overlay: [site-files/]     # folders laid over the root filesystem
# overlay_modes: fixed       # 0644 or 0755, whatever the umask of the checkout
# overlay_private: [/etc/wireguard]   # but these are for root alone
# default_config: router.yaml

login_user: root             # another name is created, with sudo
# console: locked            # the ISO's default, autologin, gives root to whoever has the console

# Accept only configs that are signed with a key from `routerd-iso keygen`.
# trusted_keys: [release.pub]
# require_signature: true

kernel_args: []
