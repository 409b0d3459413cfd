version: "2"

linters:
  # A short list: each of these finds bugs, and none argues about style.
  default: none
  enable:
    - bodyclose
    - depguard
    - durationcheck
    - errcheck
    - errorlint
    - govet
    - ineffassign
    - nolintlint
    - staticcheck
    - unused
  settings:
    depguard:
      # Imports run one way: infra -> emulator -> functions -> shared.
      rules:
        shared:
          # Only tests import migratetest, and it is left out of the deployed source.
          files: ["${base-path}/shared/**", "!$test", "!**/migratetest/**"]
          deny:
            - pkg: github.com/fairlane-scheduler/fairlane/functions
              desc: the domain does not depend on its callers
            - pkg: github.com/fairlane-scheduler/fairlane/emulator
              desc: emulator/ is never deployed
            - pkg: github.com/fairlane-scheduler/fairlane/infra
              desc: infra/ is never deployed
        functions:
          files: ["${base-path}/functions/**", "!$test"]
          deny:
            - pkg: github.com/fairlane-scheduler/fairlane/emulator
              desc: emulator/ is never deployed
            - pkg: github.com/fairlane-scheduler/fairlane/infra
              desc: infra/ is never deployed
        emulator:
          files: ["${base-path}/emulator/**", "!$test"]
          deny:
            - pkg: github.com/fairlane-scheduler/fairlane/infra
              desc: the command line starts the local stack, not the reverse
    errorlint:
      # %v is how a cause is deliberately kept out of an error's chain.
      errorf: false
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: ["SA*", "S1*"]
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Test helpers close a body and then return the response, which bodyclose cannot follow.
      - path: _test\.go
        linters: [bodyclose]

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
