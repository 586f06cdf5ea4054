version: "2"
linters:
  enable:
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
  settings:
    # Each rule lists all that a layer may import, so no chain of imports can lead anywhere else.
    depguard:
      rules:
        # Plain helpers and descriptions know nothing of the rest.
        descriptions:
          files:
            - "**/internal/base/**"
            - "**/internal/collective/**"
            - "**/internal/dtype/**"
            - "**/internal/pattern/**"
            - "**/internal/hosthash/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: ncclbench/internal
              desc: see the layers in docs/architecture.md
            - pkg: github.com/ebitengine/purego
              desc: only internal/native calls C
          allow:
            - ncclbench/internal/base
            - ncclbench/internal/collective
            - ncclbench/internal/dtype
            - ncclbench/internal/pattern
        # A result is plain data.
        result:
          files:
            - "**/internal/result/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: ncclbench/internal
              desc: see the layers in docs/architecture.md
            - pkg: github.com/ebitengine/purego
              desc: only internal/native calls C
          allow:
            - ncclbench/internal/base
        # Plans are pure.
        plan:
          files:
            - "**/internal/plan/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: ncclbench/internal
              desc: see the layers in docs/architecture.md
            - pkg: github.com/ebitengine/purego
              desc: only internal/native calls C
          allow:
            - ncclbench/internal/base
            - ncclbench/internal/collective
            - ncclbench/internal/dtype
            - ncclbench/internal/pattern
            - ncclbench/internal/hosthash
            - ncclbench/internal/result
            - ncclbench/internal/plan
        # Verdicts are pure functions of results. They neither measure nor print.
        verdict:
          files:
            - "**/internal/verdict/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: ncclbench/internal
              desc: see the layers in docs/architecture.md
            - pkg: github.com/ebitengine/purego
              desc: only internal/native calls C
          allow:
            - ncclbench/internal/base
            - ncclbench/internal/collective
            - ncclbench/internal/dtype
            - ncclbench/internal/pattern
            - ncclbench/internal/result
            - ncclbench/internal/plan/group
            - ncclbench/internal/verdict
        # Formats read and write results and verdicts.
        format:
          files:
            - "**/internal/format/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: ncclbench/internal
              desc: see the layers in docs/architecture.md
            - pkg: github.com/ebitengine/purego
              desc: only internal/native calls C
          allow:
            - ncclbench/internal/base
            - ncclbench/internal/collective
            - ncclbench/internal/dtype
            - ncclbench/internal/pattern
            - ncclbench/internal/result
            - ncclbench/internal/verdict
            - ncclbench/internal/format
        # The bindings know nothing of jobs or plans.
        bindings:
          files:
            - "**/internal/cuda/**"
            - "**/internal/mpi/**"
            - "**/internal/nccl/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: ncclbench/internal
              desc: see the layers in docs/architecture.md
            - pkg: github.com/ebitengine/purego
              desc: only internal/native calls C
          allow:
            - ncclbench/internal/base
            - ncclbench/internal/dtype
            - ncclbench/internal/native
            - ncclbench/internal/job/launcher
            - ncclbench/internal/result
        # A job knows its ranks, and nothing of what they measure.
        job:
          files:
            - "**/internal/job/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: ncclbench/internal
              desc: see the layers in docs/architecture.md
            - pkg: github.com/ebitengine/purego
              desc: only internal/native calls C
          allow:
            - ncclbench/internal/base
            - ncclbench/internal/hosthash
            - ncclbench/internal/native
            - ncclbench/internal/mpi
            - ncclbench/internal/plan/roster
            - ncclbench/internal/job
        # Backends run operations, and do not time them.
        backend:
          files:
            - "**/internal/backend/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: ncclbench/internal
              desc: see the layers in docs/architecture.md
            - pkg: github.com/ebitengine/purego
              desc: only internal/native calls C
          allow:
            - ncclbench/internal/base
            - ncclbench/internal/collective
            - ncclbench/internal/dtype
            - ncclbench/internal/pattern
            - ncclbench/internal/native
            - ncclbench/internal/cuda
            - ncclbench/internal/mpi
            - ncclbench/internal/nccl
            - ncclbench/internal/result
            - ncclbench/internal/plan
            - ncclbench/internal/job$
            - ncclbench/internal/backend
        # The measuring loop needs a team and a device, and no more.
        measure:
          files:
            - "**/internal/measure/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: ncclbench/internal
              desc: see the layers in docs/architecture.md
            - pkg: github.com/ebitengine/purego
              desc: only internal/native calls C
          allow:
            - ncclbench/internal/base
            - ncclbench/internal/collective
            - ncclbench/internal/dtype
            - ncclbench/internal/pattern
            - ncclbench/internal/native
            - ncclbench/internal/result
            - ncclbench/internal/plan
            - ncclbench/internal/job$
            - ncclbench/internal/backend$
        # A session keeps the record, and leaves the formats to its caller.
        session:
          files:
            - "**/internal/session/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: ncclbench/internal
              desc: see the layers in docs/architecture.md
            - pkg: github.com/ebitengine/purego
              desc: only internal/native calls C
          allow:
            - ncclbench/internal/base
            - ncclbench/internal/collective
            - ncclbench/internal/dtype
            - ncclbench/internal/pattern
            - ncclbench/internal/native
            - ncclbench/internal/cuda
            - ncclbench/internal/mpi
            - ncclbench/internal/nccl
            - ncclbench/internal/result
            - ncclbench/internal/plan
            - ncclbench/internal/job
            - ncclbench/internal/backend
            - ncclbench/internal/measure
            - ncclbench/internal/session
        # Commands reach the libraries only through a backend, and draw nothing.
        run:
          files:
            - "**/internal/run/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: ncclbench/internal
              desc: see the layers in docs/architecture.md
            - pkg: github.com/ebitengine/purego
              desc: only internal/native calls C
          allow:
            - ncclbench/internal/base
            - ncclbench/internal/collective
            - ncclbench/internal/dtype
            - ncclbench/internal/pattern
            - ncclbench/internal/result
            - ncclbench/internal/plan
            - ncclbench/internal/job$
            - ncclbench/internal/job/watchdog
            - ncclbench/internal/backend$
            - ncclbench/internal/measure
            - ncclbench/internal/session$
            - ncclbench/internal/verdict
            - ncclbench/internal/run
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
