"""What a profile takes from the one that it `extends`."""

from typing import Any, TypeVar

from pydantic import BaseModel

from newsmill.profiles.model import Profile

_Table = TypeVar("_Table", bound=BaseModel)

# Sister sites share their markup, but not these.
_ADDRESSES = frozenset({"hosts", "feeds", "sitemaps", "listings"})


def extend(base: Profile, own: Profile) -> Profile:
    """Tables merge, a value replaces the base's, and a list goes before the base's."""
    same_site = own.name == base.name or "hosts" not in own.model_fields_set
    return _merged(base, own, leave=frozenset() if same_site else _ADDRESSES)


def _merged(base: _Table, own: _Table, leave: frozenset[str] = frozenset()) -> _Table:
    values = {
        key: _combined(getattr(base, key), getattr(own, key))
        if key in own.model_fields_set
        else getattr(base, key)
        for key in base.model_fields_set - leave
    }
    return own.model_copy(update=values)


def _combined(base: Any, own: Any) -> Any:
    if isinstance(own, BaseModel) and base is not None:
        return _merged(base, own)
    if isinstance(own, dict):
        return base | {key: _combined(base.get(key, ()), value) for key, value in own.items()}
    if isinstance(own, tuple) and own:  # an empty list clears the base's
        return own + tuple(item for item in base if item not in own)
    return own
