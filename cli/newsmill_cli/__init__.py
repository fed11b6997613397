"""The `newsmill` command: wiring and printing only."""
