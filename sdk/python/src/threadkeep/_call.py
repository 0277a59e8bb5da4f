"""One call of the API: its request, and whether to send it again. Nothing here does any I/O."""

import json
import keyword
import random
import re
import uuid
from collections.abc import AsyncIterable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, Literal
from urllib.parse import quote

import httpx2

from ._errors import APIError, NetworkError, NotFoundError, ThreadkeepError, TurnError

Content = bytes | IO[bytes] | Iterable[bytes]
AsyncContent = bytes | IO[bytes] | AsyncIterable[bytes]
# An open file, or its name and its bytes with an optional media type.
File = IO[bytes] | tuple[str, bytes | IO[bytes]] | tuple[str, bytes | IO[bytes], str]

_FIRST_DELAY, _LONGEST_DELAY, _LONGEST_RETRY_AFTER = 0.25, 8, 60
# The server writes to a stream of events at least every 15 seconds.
_EVENTS_TIMEOUT = httpx2.Timeout(45)


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    query: Sequence[str] = ()
    # The header for each field that is one.
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Literal["json", "bytes"] | None = None
    # The name of the file in a multipart body.
    file: str | None = None
    # True for a POST that changes nothing.
    reads: bool = False


class Call:
    def __init__(
        self, route: Route, path: Sequence[str], fields: Mapping[str, Any], content: Content | AsyncContent | File | None = None
    ) -> None:
        if any(value in ("", ".", "..") for value in path):
            raise ValueError(f"{route.path} cannot take {path!r}: an empty id, . or .. would name another route")
        if fields.get("stream"):
            raise TypeError("a method has one kind of reply, so it takes no stream field: use stream_turn")
        values = iter(path)
        self.route, self.content = route, content
        self.path = re.sub(r"{\w+}", lambda _: quote(next(values), safe=""), route.path)
        self.fields = {name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name: value for name, value in fields.items()}
        self.failures, self.may_be_done, self.finished = 0, False, False
        self._chat_id: str | None = None
        if route.method == "POST" and route.path == "/v1/chats/{id}/messages" and "messages" in fields:
            # With these ids, the server stores a repeat of the append once.
            self.fields["messages"] = [{"externalId": str(uuid.uuid4()), **message} for message in fields["messages"]]

    def request(self, http: httpx2.Client | httpx2.AsyncClient, url: str, key: str, events: bool) -> httpx2.Request:
        route, rest = self.route, dict(self.fields)
        headers = {header: value for name, header in route.headers.items() if (value := rest.pop(name, None)) is not None}
        parts: dict[str, Any] = {"params": {name: value for name in route.query if (value := rest.pop(name, None)) is not None}}
        if route.body == "json":
            # Escaping keeps half a surrogate pair, which UTF-8 cannot hold, from failing the call.
            headers["Content-Type"], parts["content"] = (
                "application/json",
                json.dumps(rest, allow_nan=False, ensure_ascii=False).encode(errors="backslashreplace"),
            )
        elif route.file:
            parts["data"], parts["files"] = rest, {route.file: self.content}
        elif rest:
            # Dropping a misspelt filter would widen a list.
            raise TypeError(f"{route.method} {route.path} has no field {', '.join(rest)}")
        elif route.body:
            headers["Content-Type"], parts["content"] = "application/octet-stream", self.content
        if events:
            parts["timeout"] = _EVENTS_TIMEOUT
        return http.build_request(route.method, url + self.path, headers={**headers, "Authorization": f"Bearer {key}"}, **parts)

    def is_safe_to_repeat(self) -> bool:
        fields = self.fields
        if self.route.reads or self.route.method in ("GET", "PUT", "DELETE"):
            return True
        messages = fields.get("attributes") or fields.get("messages")
        # A repeat would be refused for the revision that the first attempt made.
        if any(edit.get("ifRevision") is not None for edit in [fields, *(messages or [])]):
            return False
        if self.route.method == "PATCH":
            return True
        return (
            all(message.get("externalId") for message in messages)
            if messages
            else bool(fields.get("externalId") or fields.get("toolResults"))
        )

    def delay_after(self, error: ThreadkeepError, max_retries: int) -> float:
        """Returns the seconds to wait before another attempt, or raises the error if there is to be none."""
        code, status, wait = (error.code, error.status, error.retry_after) if isinstance(error, APIError) else ("", 0, 0)
        not_begun = code == "RATE_LIMITED" or isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
        passing = isinstance(error, NetworkError) or code in ("UNAVAILABLE", "OVERLOADED") or (not code and status in (502, 503, 504))
        # A stream of content cannot be read twice.
        may_repeat = self.content is None and (not_begun or (passing and self.is_safe_to_repeat()))
        if not may_repeat or wait > _LONGEST_RETRY_AFTER or (self.failures >= max_retries and not self.is_following()):
            raise error
        self.may_be_done |= not not_begun
        return max(wait, self.next_delay())

    def next_delay(self) -> float:
        self.failures += 1
        return float(min(_FIRST_DELAY * 2 ** min(self.failures - 1, 10), _LONGEST_DELAY) * random.uniform(0.5, 1))

    def was_deleted(self, error: ThreadkeepError) -> bool:
        """Reports whether the error shows only that an earlier attempt at a delete went through."""
        return self.may_be_done and self.route.method == "DELETE" and isinstance(error, NotFoundError)

    def is_live(self) -> bool:
        return "lastEventId" in self.route.query

    def is_following(self) -> bool:
        """A live stream that has begun reconnects for as long as it takes."""
        return bool(self.fields.get("lastEventId"))

    def read_event(self, sent: httpx2.ServerSentEvent) -> dict[str, Any] | None:
        """Notes how far a stream has come, and returns the event if it is one for the caller."""
        event: dict[str, Any] = json.loads(sent.data) if sent.data else {}
        if self.is_live():
            if event.get("type") == "error" and "eventId" not in event:
                # The stream ends. If the cause lasts, reconnecting raises it with its status.
                return None
            if sent.id:
                self.fields["lastEventId"], self.failures = sent.id, 0
            return event or None
        self._chat_id = event.get("chatId", self._chat_id)
        if event.get("type") == "error":
            raise TurnError(200, {"code": event["code"], "detail": event["error"], "chatId": self._chat_id})
        self.finished = event.get("type") == "done"
        return event or None

    def turn_page(self, page: Mapping[str, Any]) -> None:
        self.fields["cursor"], self.failures, self.finished = page["nextCursor"], 0, not page["nextCursor"]
