# Builds your image from its lock file, boots it, and uploads it. Save this as
# .github/workflows/image.yml beside your image.yaml and image.lock.json.
name: Image

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # Name a tag or a commit here: the same lock gives the same image only with
  # the same release of routerd-iso.
  ROUTERD_ISO_VERSION: latest

jobs:
  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false

      - name: Install routerd-iso
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends \
            mmdebstrap uidmap squashfs-tools xorriso zstd e2fsprogs qemu-utils qemu-system-x86 ovmf
          CGO_ENABLED=0 go install -trimpath "github.com/routerd-iso/routerd-iso/cmd/...@$ROUTERD_ISO_VERSION"

      # Ubuntu 24.04 denies user namespaces to most programs, and a build
      # without root needs them.
      - name: Allow user namespaces and KVM
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          if [ -e /dev/kvm ]; then sudo chown "$USER" /dev/kvm; fi

      - uses: actions/cache@v5
        with:
          path: ~/.cache/routerd-iso
          key: routerd-iso-${{ hashFiles('image.lock.json') }}
          restore-keys: routerd-iso-

      - name: Build
        run: |
          mkdir -p out
          routerd-iso build --locked -o out/router.iso

      - name: Boot
        run: |
          routerd-iso seed cidata --hostname ci-router -o seed.iso
          routerd-iso run out/router.iso --seed seed.iso --console-log console.log \
            -- routerd-bootstrap status --json | tee status.json
          jq -e '.result == "ok" and .hostname == "ci-router"' status.json

      - uses: actions/upload-artifact@v5
        with:
          name: image
          path: out/
          compression-level: 0

      - if: failure()
        uses: actions/upload-artifact@v5
        with:
          name: console-log
          path: console.log
          if-no-files-found: ignore
