version: "2"

run:
  build-tags: [external, natscli]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocritic
    - intrange
    - lll
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - usestdlibvars
    - wastedassign
    - zerologlint

  settings:
    # Imports go one way: cmd → pipeline → aggregates/writer → kinds → engine → store → schema.
    # A pkg matches as a prefix unless it ends in $.
    depguard:
      rules:
        # The lowest layer does no I/O.
        schema:
          files:
            - "**/schema/**"
            - "**/sketches/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/tallyline/tallyline/schema
            - github.com/tallyline/tallyline/internal/usage
          deny:
            - { pkg: os, desc: schema and sketches do no I/O }
            - { pkg: net, desc: schema and sketches do no I/O }
            - { pkg: syscall, desc: schema and sketches do no I/O }
            - { pkg: github.com/redis, desc: schema and sketches do no I/O }
            - { pkg: github.com/nats-io, desc: schema and sketches do no I/O }
            - { pkg: github.com/tallyline/tallyline, desc: schema and sketches are the lowest layer }
        # The store is below all aggregation.
        store:
          files:
            - "**/internal/store/**"
            - "!$test"
          deny:
            - { pkg: github.com/tallyline/tallyline/aggregates, desc: the store is below the engine }
        # A kind imports only the packages that kinds share, and so do those packages.
        engine-and-kinds:
          files:
            - "**/aggregates/internal/**"
            - "!**/aggregates/internal/{kinds,viewtest}/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/tallyline/tallyline/aggregates/internal/calendar
            - github.com/tallyline/tallyline/aggregates/internal/column
            - github.com/tallyline/tallyline/aggregates/internal/engine
            - github.com/tallyline/tallyline/aggregates/internal/groupranks
            - github.com/tallyline/tallyline/aggregates/internal/identity
            - github.com/tallyline/tallyline/aggregates/internal/outbox
            - github.com/tallyline/tallyline/aggregates/internal/query
            - github.com/tallyline/tallyline/aggregates/internal/scoreset
            - github.com/tallyline/tallyline/aggregates/internal/wholeboard
          deny:
            - { pkg: github.com/tallyline/tallyline/aggregates, desc: reach a kind through engine.Kind }
        # The engine is below the state that kinds share.
        engine:
          files:
            - "**/aggregates/internal/engine/**"
            - "!$test"
          deny:
            - { pkg: github.com/tallyline/tallyline/aggregates/internal/scoreset, desc: imports go one way }
        # The worker's components can be built without the Worker.
        pipeline-internal:
          files:
            - "**/pipeline/internal/**"
            - "!$test"
          deny:
            - { pkg: github.com/tallyline/tallyline/pipeline$, desc: imports go one way }
            - { pkg: github.com/tallyline/tallyline/pipeline/admin, desc: imports go one way }
        # Reading needs only Redis.
        no-nats:
          files:
            - "**/aggregates/**"
            - "**/cmd/query/**"
            - "**/internal/{cli,dashboard,httpserve,outcomes,reading,receipt,safetext,store,usage}/**"
            - "**/internal/servers/{child,connect,embedded}/*.go"
            - "!**/internal/servers/*/{natsconn,natshost}/**"
            - "!$test"
          deny:
            - { pkg: github.com/nats-io, desc: needs NATS }
            - { pkg: github.com/tallyline/tallyline/pipeline, desc: needs NATS }
            - { pkg: github.com/tallyline/tallyline/internal/servers/connect/natsconn, desc: needs NATS }
            - { pkg: github.com/tallyline/tallyline/internal/servers/embedded/natshost, desc: needs NATS }
        # A library has no flags, and is given its connections.
        libraries:
          files:
            - "**/aggregates/**"
            - "**/pipeline/**"
            - "**/internal/store/**"
            - "!$test"
          deny:
            - { pkg: github.com/spf13, desc: flags belong to the commands }
            - { pkg: github.com/tallyline/tallyline/internal/cli, desc: flags belong to the commands }
            - { pkg: github.com/nats-io/nats-server, desc: commands start the servers }
            - { pkg: github.com/tallyline/tallyline/internal/servers/embedded, desc: commands start the servers }
        # Test support stays out of the programs.
        product:
          files:
            - "$all"
            - "!$test"
            - "!**/loadtest/**"
            - "!**/internal/testsupport/**"
            - "!**/aggregates/internal/viewtest/**"
          deny:
            - { pkg: github.com/tallyline/tallyline/internal/testsupport, desc: only for tests }
            - { pkg: github.com/tallyline/tallyline/loadtest, desc: only for tests }
    lll:
      line-length: 120
      tab-width: 1
    misspell:
      mode: restricted # comments only
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [float-compare, require-error] # scores are exact

  exclusions:
    presets: [std-error-handling] # Close, Flush, Remove and printing
    rules:
      # These files are groups of aliases, whose types are documented where they are defined.
      - path: aggregates/(types|writer/writer)\.go
        linters: [revive]
        text: comment on exported type

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tallyline/tallyline]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
