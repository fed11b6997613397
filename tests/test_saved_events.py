"""Files under events/ are as a release wrote them. Add to them; never change or remove one."""

import json
from pathlib import Path

import jsonschema
import pytest

from tools.asyncapi import all_kinds, document

SAVED = sorted(Path(__file__).with_name("events").glob("*/*.json"))
KINDS = {kind.__name__: kind for kind in all_kinds()}


def holds(now, saved):
    """Whether everything in `saved` is still in `now`."""
    if isinstance(saved, dict):
        return all(name in now and holds(now[name], value) for name, value in saved.items())
    if isinstance(saved, list):
        return len(now) == len(saved) and all(map(holds, now, saved))
    return now == saved


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_event_reads_whole_and_fits_the_published_schema(path):
    saved = json.loads(path.read_bytes())
    event = KINDS[path.stem].model_validate_json(path.read_bytes())
    assert holds(event.model_dump(mode="json"), saved)
    published = {"components": document()["components"]}
    jsonschema.validate(saved, published | {"$ref": f"#/components/schemas/{path.stem}"})


def test_every_kind_is_saved_at_its_current_version():
    current = {(str(k.model_fields["schema_version"].default), name) for name, k in KINDS.items()}
    assert current <= {(path.parent.name, path.stem) for path in SAVED}
