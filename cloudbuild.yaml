# Tests, then plans or applies, migrates the data if need be, and waits for one
# real fire to succeed.
#
#   gcloud builds submit --service-account=ACCOUNT --substitutions=_ACTION=apply
#
# docs/deployment.md lists what the state bucket and the account need.

substitutions:
  _ACTION: plan # or apply
  _REGION: us-central1
  _ROOT: infra/terraform/example
  _STATE_BUCKET: ${PROJECT_ID}-fairlane-state

options:
  dynamicSubstitutions: true
  logging: CLOUD_LOGGING_ONLY
  env:
    - ACTION=${_ACTION}
    - STATE_BUCKET=${_STATE_BUCKET}
    - TF_VAR_project=${PROJECT_ID}
    - TF_VAR_region=${_REGION}
    - TF_IN_AUTOMATION=1
    - TF_INPUT=0
  # Holds the keys between steps, away from the source.
  volumes:
    - name: handoff
      path: /handoff

timeout: 7200s

steps:
  - id: test-terraform
    name: hashicorp/terraform:1.15.5
    dir: infra/terraform
    script: |
      #!/bin/sh
      set -eu
      case "$ACTION" in
        plan | apply) ;;
        *) echo "_ACTION must be plan or apply, not $ACTION" >&2; exit 1 ;;
      esac
      terraform fmt -check -recursive
      terraform init -backend=false
      terraform test

  # Tests that need an emulator or a browser skip here; .ci/run runs those too.
  - id: test-go
    name: golang:1.26
    script: |
      #!/bin/sh
      set -eu
      go test ./...

  - id: deploy
    name: hashicorp/terraform:1.15.5
    dir: ${_ROOT}
    script: |
      #!/bin/sh
      set -eu
      printf 'terraform {\n  backend "gcs" {}\n}\n' >backend_override.tf
      terraform init -backend-config="bucket=$STATE_BUCKET" -backend-config=prefix=fairlane
      terraform plan -lock-timeout=10m -out=/handoff/plan
      [ "$ACTION" = apply ] || exit 0
      terraform apply -lock-timeout=10m /handoff/plan
      terraform output -raw api_url >/handoff/url
      terraform output -raw admin_key_version >/handoff/key-version
      terraform output -raw migration_environment >/handoff/set-migration-environment

  - id: read-keys
    name: gcr.io/google.com/cloudsdktool/google-cloud-cli:slim
    script: |
      #!/bin/sh
      set -eu
      [ "$ACTION" = apply ] || exit 0
      gcloud secrets versions access "$(cat /handoff/key-version)" --out-file=/handoff/key
      . /handoff/set-migration-environment
      env | grep '^FAIRLANE_' >/handoff/migration-environment

  # Changes nothing unless the release has a new format.
  - id: migrate
    name: golang:1.26
    script: |
      #!/bin/sh
      set -eu
      [ "$ACTION" = apply ] || exit 0
      set -a
      . /handoff/migration-environment
      go run ./infra/fairlane migrate

  - id: smoke
    name: golang:1.26
    script: |
      #!/bin/sh
      set -eu
      [ "$ACTION" = apply ] || exit 0
      FAIRLANE_URL=$(cat /handoff/url)
      FAIRLANE_KEY=$(cat /handoff/key)
      export FAIRLANE_URL FAIRLANE_KEY
      # A new deployment waits for its first tick and for IAM to spread.
      curl --fail --silent --show-error --retry 40 --retry-delay 10 --retry-all-errors "$FAIRLANE_URL/v1/health"
      go run ./infra/fairlane smoke
