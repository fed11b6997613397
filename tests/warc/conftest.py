from functools import partial

import pytest


@pytest.fixture
def make_mill(make_mill):
    return partial(make_mill, parser_processes=1, media=False)
