"""Finding articles in feeds, sitemaps and sites."""

from newsmill_jobloader.discovery.addresses import may_be_source
from newsmill_jobloader.discovery.documents import is_document
from newsmill_jobloader.discovery.reading import Discovery, Kind, Reading

__all__ = ["Discovery", "Kind", "Reading", "is_document", "may_be_source"]
