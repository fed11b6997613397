"""The stage runtime. Offsets, concurrency, retries, dead letters and stopping live here alone.

Read `stage` for what a stage is, then `runner` for how its records flow.
"""
