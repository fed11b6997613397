"""The resolver: the stage between parsing and storing that settles media addresses."""
