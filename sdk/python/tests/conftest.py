"""`go test ./test/sdk` runs these tests, with a real server and a scripted model."""

import uuid
from collections.abc import AsyncIterator, Iterator

import pytest

from threadkeep import AsyncThreadkeep, Threadkeep


@pytest.fixture(scope="session")
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(scope="session")
def tk() -> Iterator[Threadkeep]:
    with Threadkeep() as client:
        yield client


# It also keeps one event loop for all tests, which the frameworks' cached clients need.
@pytest.fixture(scope="session")
async def atk() -> AsyncIterator[AsyncThreadkeep]:
    async with AsyncThreadkeep() as client:
        yield client


@pytest.fixture
def agent() -> str:
    return f"agent/{uuid.uuid4()}"


@pytest.fixture
def chat(tk: Threadkeep, agent: str) -> str:
    return tk.create_chat(agentId=agent)["id"]
