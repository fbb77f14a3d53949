name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  # On this host the tests build and boot Ubuntu noble.
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Allow user namespaces, for building without root
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test

  # The commands that build no image and boot none.
  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: .ci/portable-tests
        shell: bash

  # What a new user does first: no root, and KVM if it works.
  quick-start:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Allow user namespaces and KVM
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          if [ -e /dev/kvm ]; then sudo chown "$USER" /dev/kvm; fi
      - run: make iso DISTRO=ubuntu SUITE=noble
      - run: make run RUN_FLAGS='--console-log console.log -- grep -x demo-router /etc/hostname'
      - if: failure()
        uses: actions/upload-artifact@v5
        with:
          name: console-log
          path: console.log
          if-no-files-found: ignore
