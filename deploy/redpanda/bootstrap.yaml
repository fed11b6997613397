# Cluster properties. Redpanda reads them at its first start; later, use `rpk cluster config set`.

# `newsmill migrate` gives each topic its cleanup policy and retention. One that a client made by
# accident would have neither.
auto_create_topics_enabled: false

# A job and its `queued` status are written in one transaction.
enable_idempotence: true
enable_transactions: true

# A confirmed write must be on disk.
write_caching_default: "false"

# Most partitions are those of retry and dead-letter topics, and stay small. By default each
# would take 32 MiB of disk at once.
segment_fallocation_step: 1048576

# A group that has lost its place reads its topics again, and the fetcher's would fetch them again.
group_offset_retention_sec: null

enable_metrics_reporter: false
