"""The monitor: notices when a site departs from its own recent past."""
