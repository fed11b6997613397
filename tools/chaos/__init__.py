"""The fault campaign: a cluster under seeded faults, and a checker of what it leaves."""
