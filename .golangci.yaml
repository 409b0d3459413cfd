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
      # Imports run one way, and tests may import anything:
      #   infra -> emulator -> functions -> service -> engine -> storage -> platform -> contract
      # Each rule names a level, and lists the files below it, which may not import it.
      rules:
        infra:
          files:
            - "$all"
            - "!${base-path}/infra/**"
            - "!$test"
          deny:
            - pkg: github.com/fairlane-scheduler/fairlane/infra
              desc: the command line starts the local stack, not the reverse
        emulator:
          files:
            - "${base-path}/functions/**"
            - "${base-path}/shared/**"
            - "!$test"
          deny:
            - pkg: github.com/fairlane-scheduler/fairlane/emulator
              desc: emulator/ is never deployed
        functions:
          files:
            - "${base-path}/shared/**"
            - "!$test"
          deny:
            - pkg: github.com/fairlane-scheduler/fairlane/functions
              desc: shared/ does not depend on its callers
        service:
          files:
            - "${base-path}/shared/**"
            - "!${base-path}/shared/service/**"
            - "!$test"
          deny:
            - pkg: github.com/fairlane-scheduler/fairlane/shared/service
              desc: the engine never imports the API's logic or the read side
        engine:
          files:
            - "${base-path}/shared/**"
            - "!${base-path}/shared/service/**"
            - "!${base-path}/shared/engine/**"
            - "!$test"
          deny:
            - pkg: github.com/fairlane-scheduler/fairlane/shared/engine
              desc: storage knows nothing of how its rows change
        storage:
          files:
            - "${base-path}/shared/**"
            - "!${base-path}/shared/service/**"
            - "!${base-path}/shared/engine/**"
            - "!${base-path}/shared/storage/**"
            - "!$test"
          deny:
            - pkg: github.com/fairlane-scheduler/fairlane/shared/storage
              desc: the platform and the contract store nothing
        platform:
          files:
            - "${base-path}/shared/**"
            - "!${base-path}/shared/service/**"
            - "!${base-path}/shared/engine/**"
            - "!${base-path}/shared/storage/**"
            - "!${base-path}/shared/platform/**"
            - "!$test"
          deny:
            - pkg: github.com/fairlane-scheduler/fairlane/shared/platform
              desc: the contract imports nothing from the groups
        clients:
          files:
            - "${base-path}/functions/api/console/**"
            - "${base-path}/infra/fairlane/internal/{manifest,importer,demo}/**"
            - "!$test"
          deny:
            - pkg: github.com/fairlane-scheduler/fairlane/shared/storage
              desc: these are clients of the API
            - pkg: github.com/fairlane-scheduler/fairlane/shared/engine
              desc: these are clients of the API
            - pkg: github.com/fairlane-scheduler/fairlane/shared/service/control
              desc: these are clients of the API
        pure:
          files:
            - "${base-path}/shared/engine/fair/**"
            - "!$test"
          deny:
            - pkg: github.com/fairlane-scheduler/fairlane/shared/storage
              desc: fair only decides, from what it is given
            - pkg: github.com/fairlane-scheduler/fairlane/shared/platform
              desc: fair only decides, from what it is given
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
