"""The downloader: keeps each article's pictures and video in file storage."""
