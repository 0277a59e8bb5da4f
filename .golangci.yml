version: "2"

run:
  timeout: 15m
  build-tags: [eval, citus]

linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - makezero
    - misspell
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - reassign
    - revive
    - sloglint
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
    - forbidigo
  settings:
    errcheck:
      exclude-functions:
        # Nothing useful follows from failing to print or to tidy up.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - os.Remove
        - os.RemoveAll
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^testing\.(T|B|F|TB|common)\.Skip(f|Now)?$
          msg: no test is skipped; get what it needs from test/testenv
    misspell:
      # French, among the month names that queries may hold.
      ignore-rules: [decembre]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB,*testing.B,*rapid.T" }]
        - name: context-keys-type
        - name: early-return
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck, disableChecksOnMethods]
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
          arguments: [[], [], [{ skipPackageNameChecks: true }]]
    testifylint:
      # Tests compare exact floats where exactness is the point.
      disable: [float-compare]
  exclusions:
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(.*\)$'
      # A call between roles is declared by a method expression, whose receiver comes before the context.
      - linters: [revive]
        text: context-as-argument
        path: (internal/rpc/|/remote[a-z_]*\.go$)
      # Middleware hands the response on to the SDK, which closes it.
      - linters: [bodyclose]
        source: 'option\.WithMiddleware\('
      - linters: [noctx, unparam]
        path: _test\.go$

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/threadkeep/threadkeep]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
