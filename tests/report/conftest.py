import pytest

from tests.support.browsers import chromium


@pytest.fixture(scope="module")
def browser(program):
    with chromium(program) as launched:
        yield launched
