"""What a running service tells an orchestrator and Prometheus."""
