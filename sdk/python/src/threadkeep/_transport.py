"""Sends calls. The two classes differ only in how they wait."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing, contextmanager
from io import IOBase
from typing import IO, Any, Self, cast

import httpx2
from typing_extensions import AsyncGenerator, Generator

from ._call import Call
from ._errors import NetworkError, ThreadkeepError, error_of

# A turn may take minutes.
_TIMEOUT = httpx2.Timeout(600, connect=10)
_ENDED_EARLY = "the stream ended before the turn did"


def _setting(given: str | None, variable: str) -> str:
    # An empty key must not fall back on the environment's, which may reach more.
    value = os.environ.get(variable) if given is None else given
    if not value:
        raise ValueError(f"pass the server's URL and a key, or set {variable}")
    return value


@contextmanager
def _network() -> Iterator[None]:
    try:
        yield
    except httpx2.RequestError as error:
        raise NetworkError(f"{type(error).__name__}: {error}") from error


class _Settings:
    def __init__(self, url: str | None, api_key: str | None, max_retries: int) -> None:
        self._url, self._key = _setting(url, "THREADKEEP_URL").rstrip("/"), _setting(api_key, "THREADKEEP_API_KEY")
        self._max_retries = max_retries


class Transport(_Settings):
    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, max_retries: int = 3, http: httpx2.Client | None = None
    ) -> None:
        """By default the URL and the key are THREADKEEP_URL and THREADKEEP_API_KEY. Pass `http` to set timeouts or a proxy."""
        super().__init__(url, api_key, max_retries)
        self._http = http or httpx2.Client(timeout=_TIMEOUT)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, call: Call, *, stream: bool = False, events: bool = False) -> httpx2.Response:
        while True:
            try:
                with _network():
                    response = self._http.send(call.request(self._http, self._url, self._key, events), stream=stream or events)
                    if response.is_success:
                        return response
                    response.read()
                raise error_of(response)
            except ThreadkeepError as error:
                if call.was_deleted(error):
                    return httpx2.Response(204)
                time.sleep(call.delay_after(error, self._max_retries))

    def _json(self, call: Call) -> Any:  # noqa: ANN401 - the generated method has the type.
        response = self._send(call)
        return response.json() if response.content else None

    def _items(self, call: Call) -> Generator[Any]:
        while not call.finished:
            page = self._json(call)
            call.turn_page(page)
            yield from page["items"]

    def _bytes(self, call: Call) -> Generator[bytes]:
        with closing(self._send(call, stream=True)) as response, _network():
            yield from response.iter_bytes()

    def _events(self, call: Call) -> Generator[Any]:
        while True:
            response = self._send(call, events=True)
            try:
                with closing(response), _network():
                    for sent in httpx2.EventSource(response, max_event_size=None):
                        if event := call.read_event(sent):
                            yield event
                        if call.finished:
                            return
                raise NetworkError(_ENDED_EARLY)
            except NetworkError:
                if not call.is_live():
                    raise
            time.sleep(call.next_delay())


class AsyncTransport(_Settings):
    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, max_retries: int = 3, http: httpx2.AsyncClient | None = None
    ) -> None:
        """By default the URL and the key are THREADKEEP_URL and THREADKEEP_API_KEY. Pass `http` to set timeouts or a proxy."""
        super().__init__(url, api_key, max_retries)
        self._http = http or httpx2.AsyncClient(timeout=_TIMEOUT)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _send(self, call: Call, *, stream: bool = False, events: bool = False) -> httpx2.Response:
        if call.route.body == "bytes" and isinstance(call.content, IOBase):
            call.content = _read_in_thread(cast(IO[bytes], call.content))
        while True:
            try:
                with _network():
                    response = await self._http.send(call.request(self._http, self._url, self._key, events), stream=stream or events)
                    if response.is_success:
                        return response
                    await response.aread()
                raise error_of(response)
            except ThreadkeepError as error:
                if call.was_deleted(error):
                    return httpx2.Response(204)
                await asyncio.sleep(call.delay_after(error, self._max_retries))

    async def _json(self, call: Call) -> Any:  # noqa: ANN401 - the generated method has the type.
        response = await self._send(call)
        return response.json() if response.content else None

    async def _items(self, call: Call) -> AsyncGenerator[Any]:
        while not call.finished:
            page = await self._json(call)
            call.turn_page(page)
            for item in page["items"]:
                yield item

    async def _bytes(self, call: Call) -> AsyncGenerator[bytes]:
        async with aclosing(await self._send(call, stream=True)) as response:
            with _network():
                async for piece in response.aiter_bytes():
                    yield piece

    async def _events(self, call: Call) -> AsyncGenerator[Any]:
        while True:
            response = await self._send(call, events=True)
            try:
                async with aclosing(response):
                    with _network():
                        async for sent in httpx2.EventSource(response, max_event_size=None):
                            if event := call.read_event(sent):
                                yield event
                            if call.finished:
                                return
                raise NetworkError(_ENDED_EARLY)
            except NetworkError:
                if not call.is_live():
                    raise
            await asyncio.sleep(call.next_delay())


async def _read_in_thread(file: IO[bytes]) -> AsyncIterator[bytes]:
    while piece := await asyncio.to_thread(file.read, 1 << 16):
        yield piece
