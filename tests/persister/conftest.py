"""Every test here runs on both databases, unless it names its `database`."""

import itertools
import uuid

import pytest
from sqlalchemy import text

from newsmill.db import open_database
from newsmill.settings import Settings
from tools import servers


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    return request.param


@pytest.fixture(scope="session")
def shared_db_url(postgres):
    with servers.fresh_database(postgres) as url:
        yield url


@pytest.fixture
def new_db(database, request, tmp_path):
    """`await new_db()` is the URL of a database with no articles."""
    numbers = itertools.count()
    shared = database == "postgresql" and request.getfixturevalue("shared_db_url")

    async def new_file():
        return f"sqlite:///{tmp_path}/empty-{next(numbers)}.db"

    async def new_schema():  # much quicker than a database
        schema = f"test_{uuid.uuid4().hex}"
        url = f"{shared}{'&' if '?' in shared else '?'}search_path={schema}"
        db = open_database(Settings(db_url=url))
        await db.transact(lambda connection: connection.execute(text(f"CREATE SCHEMA {schema}")))
        await db.migrate()
        await db.close()
        return url

    return new_schema if shared else new_file


@pytest.fixture
async def make_mill(make_mill, database, new_db):
    """The mills of one data folder share a database."""
    urls = {}

    async def make(**settings):
        folder = settings.get("data_dir")
        if database == "postgresql" and "db_url" not in settings:
            settings["db_url"] = urls[folder] = urls.get(folder) or await new_db()
        return await make_mill(**settings)

    return make


@pytest.fixture
def with_empty_db(make_mill, new_db):
    """`await with_empty_db()` is a mill on the same log as `mill`, with a new database."""

    async def make():
        return await make_mill(db_url=await new_db())

    return make
