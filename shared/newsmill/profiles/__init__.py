"""Site profiles: TOML files that say where a site keeps each part of an article."""

from newsmill.profiles.catalogue import Profiles
from newsmill.profiles.model import (
    ExtraRule,
    ImageRule,
    Listing,
    ManifestRule,
    Profile,
    Rule,
    VideoRule,
)

__all__ = [
    "ExtraRule",
    "ImageRule",
    "Listing",
    "ManifestRule",
    "Profile",
    "Profiles",
    "Rule",
    "VideoRule",
]
