"""The enricher: summaries, tags and normalised records from a language model."""
