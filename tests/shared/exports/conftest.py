import pytest


@pytest.fixture(params=["sqlite", "postgresql"])
def db_settings(request):
    return {"db_url": request.getfixturevalue("db_url")} if request.param == "postgresql" else {}


@pytest.fixture
async def either(make_mill, db_settings):
    """A mill on each of the two databases."""
    mill = await make_mill(**db_settings)
    await mill.db.migrate()
    return mill
