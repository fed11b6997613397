"""The persister: gives each article its id, stores it, and publishes each change."""
