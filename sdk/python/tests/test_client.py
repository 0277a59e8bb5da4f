import io
from collections.abc import AsyncIterator, Callable, Iterator
from itertools import islice
from typing import Any

import httpx2
import pytest

from threadkeep import (
    AsyncThreadkeep,
    AuthenticationError,
    NetworkError,
    NotFoundError,
    RateLimitError,
    Threadkeep,
    TurnError,
    ValidationError,
)

Fault = Callable[[httpx2.Response], httpx2.Response]


class Faulty(httpx2.HTTPTransport, httpx2.AsyncBaseTransport):
    """Reaches the real server, and spoils its first replies."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__()
        self.faults, self.sent = list(faults), 0

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        self.sent += 1
        return self.spoil(super().handle_request(request))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self.sent += 1
        return self.spoil(await httpx2.AsyncHTTPTransport().handle_async_request(request))

    def spoil(self, response: httpx2.Response) -> httpx2.Response:
        return self.faults.pop(0)(response) if self.faults else response

    def client(self) -> Threadkeep:
        return Threadkeep(http=httpx2.Client(transport=self))


def lose(_: httpx2.Response) -> httpx2.Response:
    raise httpx2.ReadError("the reply was lost")


def refuse(status: int, code: str, wait: str) -> Fault:
    return lambda _: httpx2.Response(status, headers={"Content-Type": "application/problem+json", "Retry-After": wait}, json={"code": code})


def cut_after(marker: bytes, then: Callable[[], object] = lambda: None) -> Fault:
    """Breaks a stream at the end of the first event that holds the marker."""

    def fault(response: httpx2.Response) -> httpx2.Response:
        def whole(seen: bytes) -> bytes:
            return seen[: seen.find(b"\n\n", seen.index(marker)) + 2] if marker in seen else b""

        def pieces() -> Iterator[bytes]:
            seen = b""
            for piece in response.iter_bytes():
                if whole(seen := seen + piece).endswith(b"\n\n"):
                    break
            yield whole(seen)
            then()
            raise httpx2.ReadError("cut")

        async def async_pieces() -> AsyncIterator[bytes]:
            seen = b""
            async for piece in response.aiter_bytes():
                if whole(seen := seen + piece).endswith(b"\n\n"):
                    break
            yield whole(seen)
            then()
            raise httpx2.ReadError("cut")

        content = pieces() if isinstance(response.stream, httpx2.SyncByteStream) else async_pieces()
        return httpx2.Response(200, headers={"Content-Type": response.headers["Content-Type"]}, content=content)

    return fault


def say(tk: Threadkeep, chat: str, *texts: str) -> None:
    tk.append_messages(chat, messages=[{"role": "user", "content": text} for text in texts])


def texts(tk: Threadkeep, chat: str) -> list[str]:
    return [message["content"]["text"] for message in tk.iter_messages(chat, order="asc", limit=2)]


def test_text_and_ids_of_any_kind_come_back_through_every_page(tk: Threadkeep, chat: str, agent: str) -> None:
    say(tk, chat, "a", "数据\u2028", "c\n\ndata: d", "half \ud83d", "e")
    assert texts(tk, chat) == ["a", "数据\u2028", "c\n\ndata: d", "half \ufffd", "e"]
    assert tk.put_agent(agent + " ?#é", name="Odd")["id"] == agent + " ?#é"
    assert list(tk.iter_usage(agentId=agent, from_="2020-01-01", groupBy=["day", "user"])) == []


def test_usage_is_grouped_by_every_name_in_the_list(tk: Threadkeep, chat: str, agent: str) -> None:
    tk.run_turn(chatId=chat, message="Hello.")
    [total] = tk.iter_usage(agentId=agent, groupBy=["agent", "user"])
    assert (total.get("agentId"), total.get("userId"), total["turns"]) == (agent, tk.get_chat(chat)["userId"], 1)


def test_errors_are_typed_and_name_the_field(tk: Threadkeep, chat: str) -> None:
    with pytest.raises(ValidationError) as refusal:
        tk.append_messages(chat, messages=[{"role": "wizard", "content": "x"}])
    assert (refusal.value.code, refusal.value.errors[0]["field"]) == ("VALIDATION_FAILED", "messages[0].role")
    assert refusal.value.request_id
    with pytest.raises(NotFoundError, match="CHAT_NOT_FOUND"):
        next(tk.watch_chat("chat-none"))
    with pytest.raises(AuthenticationError):
        Threadkeep(api_key="tk_wrong").get_identity()


def test_a_slip_never_reaches_more_than_was_meant(tk: Threadkeep, chat: str) -> None:
    for message_id in ("", ".."):
        with pytest.raises(ValueError, match="another route"):
            tk.delete_message(chat, message_id)
    with pytest.raises(TypeError, match="user_id"):
        tk.list_chats(user_id="u-17")
    with pytest.raises(TypeError, match="stream_turn"):
        tk.run_turn(chatId=chat, message="Hello.", stream=True)
    with pytest.raises(ValueError, match="THREADKEEP_API_KEY"):
        Threadkeep(api_key="")


def test_an_append_whose_reply_is_lost_is_stored_once(tk: Threadkeep, chat: str) -> None:
    network = Faulty(lose, refuse(503, "UNAVAILABLE", "0"))
    say(network.client(), chat, "same", "same")
    assert (network.sent, texts(tk, chat)) == (3, ["same", "same"])


def test_a_replace_of_one_revision_is_not_sent_again(tk: Threadkeep, chat: str) -> None:
    tk.append_messages(chat, messages=[{"role": "user", "content": "old", "externalId": "m"}])
    with pytest.raises(NetworkError):
        Faulty(lose).client().append_messages(
            chat, onConflict="replace", messages=[{"role": "user", "content": "new", "externalId": "m", "ifRevision": 0}]
        )
    assert texts(tk, chat) == ["new"]


def test_a_turn_is_sent_again_only_with_an_external_id(tk: Threadkeep, chat: str) -> None:
    with pytest.raises(NetworkError):
        Faulty(lose).client().run_turn(chatId=chat, message="One.")
    Faulty(lose).client().run_turn(chatId=chat, message="Two.", externalId="two")
    assert texts(tk, chat)[::2] == ["One.", "Two."]


def test_a_delete_whose_reply_is_lost_succeeds(tk: Threadkeep, chat: str) -> None:
    Faulty(lose).client().delete_chat(chat)
    with pytest.raises(NotFoundError):
        tk.delete_chat(chat)


def test_retries_end_and_never_wait_for_a_quota() -> None:
    network = Faulty(*[lose] * 9)
    with pytest.raises(NetworkError):
        Threadkeep(http=httpx2.Client(transport=network), max_retries=1).get_identity()
    assert network.sent == 2
    assert Faulty(refuse(429, "RATE_LIMITED", "0")).client().get_identity()["tenant"]
    with pytest.raises(RateLimitError) as refusal:
        Faulty(refuse(429, "QUOTA_EXCEEDED", "7200")).client().get_identity()
    assert refusal.value.retry_after == 7200


def test_a_streamed_turn_ends_with_done_or_raises(tk: Threadkeep, chat: str) -> None:
    events = list(tk.stream_turn(chatId=chat, message="Hello."))
    assert "".join(event.get("token", "") for event in events) == events[-1]["content"] != ""
    with pytest.raises(TurnError) as failure:
        list(tk.stream_turn(chatId=chat, message="Fail."))
    assert (failure.value.code, failure.value.chat_id) == ("MODEL_UNAVAILABLE", chat)
    with pytest.raises(NetworkError):
        list(Faulty(cut_after(b'"start"')).client().stream_turn(chatId=chat, message="Hello."))


def test_live_events_miss_nothing_while_the_connection_is_down(tk: Threadkeep, chat: str) -> None:
    say(tk, chat, "before")
    network = Faulty(cut_after(b"id:", then=lambda: say(tk, chat, "one", "two")), lose, cut_after(b'"one"'))
    events = network.client().watch_chat(chat)
    assert [event["message"]["content"]["text"] for event in islice(events, 2)] == ["one", "two"]
    say(tk, chat, "x" * (1 << 20))
    assert next(events)["seq"] == 4
    tk.delete_chat(chat)
    with pytest.raises(NotFoundError):
        next(events)


def test_an_export_streams_into_an_import(tk: Threadkeep, chat: str, agent: str) -> None:
    say(tk, chat, "a", "b")
    assert tk.import_(tk.export(agentId=agent))["messages"]["existing"] == 2
    with pytest.raises(NetworkError):
        list(Faulty(cut_after(b"never")).client().export(agentId=agent))


def test_an_upload_comes_back_as_it_was_sent(tk: Threadkeep, agent: str) -> None:
    file = tk.upload_file(("naïve.bin", io.BytesIO(bytes(range(256)))), agentId=agent)
    assert (file["name"], file["agentId"]) == ("naïve.bin", agent)
    assert b"".join(tk.download_file(file["id"])) == bytes(range(256))


@pytest.mark.anyio
async def test_the_async_client_does_the_same(tk: Threadkeep, atk: AsyncThreadkeep, chat: str, agent: str) -> None:
    def faulty(*faults: Fault) -> AsyncThreadkeep:
        return AsyncThreadkeep(http=httpx2.AsyncClient(transport=Faulty(*faults)))

    async def collect(items: AsyncIterator[Any]) -> list[Any]:
        return [item async for item in items]

    await faulty(lose).append_messages(chat, messages=[{"role": "user", "content": "once"}])
    assert (await collect(atk.stream_turn(chatId=chat, message="Hello.")))[-1]["type"] == "done"
    assert [message["seq"] for message in await collect(atk.iter_messages(chat, limit=2))] == [3, 2, 1]
    exported = io.BytesIO(b"".join(await collect(atk.export(agentId=agent))))
    assert (await atk.import_(exported))["messages"]["existing"] == 3

    events = faulty(cut_after(b"id:", then=lambda: say(tk, chat, "missed"))).watch_chat(chat)
    assert (await anext(events))["message"]["content"]["text"] == "missed"
    await faulty(lose).delete_chat(chat)
    with pytest.raises(NotFoundError):
        await anext(events)
