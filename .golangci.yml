version: "2"

run:
  build-tags: [system, slow]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - gocyclo
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        node:
          files: ["**/bootstrap/**", "**/cmd/routerd-bootstrap/**", "**/cmd/routerd-init/**", "!$test"]
          deny:
            - pkg: github.com/routerd-iso/routerd-iso/builder
              desc: the node's code never depends on the build host's
            - pkg: github.com/diskfs/go-diskfs
              desc: but for its partition tables, which internal/partition wraps, it would make the node's programs large
            - pkg: github.com/urfave/cli
              desc: it would make the node's programs large and slow to start
    gocyclo:
      min-complexity: 20
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/routerd-iso/routerd-iso]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
