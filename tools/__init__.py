"""Programs for those who work on newsmill. They are not part of the distribution."""
