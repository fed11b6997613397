"""Site profiles: TOML files that say where a site keeps each part of an article."""

from newsmill.profiles.catalogue import Profiles
from newsmill.profiles.model import ImageRule, ManifestRule, Profile, Rule, VideoRule

__all__ = ["ImageRule", "ManifestRule", "Profile", "Profiles", "Rule", "VideoRule"]
