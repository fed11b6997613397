"""Checks a model's answer. Nothing in one is used before it has passed."""

import json
from typing import Any

from jsonschema.exceptions import best_match
from jsonschema.validators import Draft202012Validator, validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from newsmill.errors import Permanent
from newsmill.events import Call


def accepted(call: Call, schema: dict[str, Any]) -> dict[str, Any]:
    """The answer as data. Raises `Permanent` with the cause."""
    if call.ending == "refused":
        raise Permanent("llm_refusal", f"the model refused: {call.answer[:200]!r}")
    if call.ending == "cut":
        raise _invalid(f"was cut off after {call.output_tokens:,} tokens (llm_max_tokens)")
    try:
        data = json.loads(call.answer)
        json.dumps(data, ensure_ascii=False, allow_nan=False).encode()  # 1e999 reads as infinity
    except (ValueError, RecursionError) as error:
        raise _invalid(f"is not JSON ({error}): {call.answer[:200]!r}") from None
    # An empty registry, so that no reference in a schema is ever fetched.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        problem = best_match(validator.iter_errors(data))
    except Unresolvable as error:
        raise Permanent(
            "llm_bad_schema", f"the schema refers to {error.ref}, which it lacks"
        ) from None
    except RecursionError:
        raise Permanent("llm_bad_schema", "the schema refers to itself without end") from None
    if problem:
        raise _invalid(f"breaks the schema at {problem.json_path}: {problem.message[:300]}")
    if not isinstance(data, dict):
        raise _invalid("is not an object")
    return data


def _invalid(cause: str) -> Permanent:
    return Permanent("llm_invalid_answer", f"the model's answer {cause}")
