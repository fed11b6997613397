import itertools

import pytest


@pytest.fixture
def with_empty_db(make_mill, tmp_path):
    """`await with_empty_db()` is a mill on the same log as `mill`, with a new database."""
    numbers = itertools.count()
    return lambda: make_mill(db_url=f"sqlite:///{tmp_path}/empty-{next(numbers)}.db")
