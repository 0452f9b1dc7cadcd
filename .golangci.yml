version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, errorlint, forbidigo, misspell, nolintlint, revive, unconvert]
  settings:
    errcheck:
      exclude-functions: [(*encoding/json.Encoder).Encode, (net/http.ResponseWriter).Write]
    forbidigo:
      forbid:
        - {pattern: ^synctest\.Test$, msg: "it can crash the race detector; use simclock.Test"}
    misspell:
      locale: ""
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests misspell keys on purpose.
      - {path: _test\.go$, linters: [misspell]}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
