"""Who runs which job, and when. Everything here is pure: no I/O, no clock, a seeded generator.

    driver ── events ──▶ Controller ── commands ──▶ driver ──▶ Station ── actions ──▶ driver
                          │ Policy │                           │ Agent │
                               ▲                                   │
                               └────────────── events ─────────────┘

The `Controller` knows every job and accepts each exactly once. Its `Policy` places jobs. A `Station`
is one worker's queue, fetch lanes and slots, and its `Agent` is the policy's half on that worker.
A driver (local processes, Dask, the simulator) carries messages, in order per worker, and does the work.
"""
