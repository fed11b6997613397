"""The fetcher refuses what is not HTML by the same checks as the WARC reader."""

from newsmill.html_only import check_content, check_label

__all__ = ["check_content", "check_label"]
