"""The jobloader: takes URLs in, and releases them to the fetcher at each host's pace."""
