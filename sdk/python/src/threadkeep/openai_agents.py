"""A session for the OpenAI Agents SDK."""

import uuid
from collections.abc import Mapping
from typing import Any, cast

from agents import SessionSettings, TResponseInputItem

from . import AsyncThreadkeep, ConflictError
from .types import Chat, CreateChat, MessageAttributes

_PAGE, _APPEND = 200, 500


class ThreadkeepSession:
    """Keeps a session's items in the chat whose `externalId` is `session_id`.

    Clearing only moves the chat's window, so memory keeps all that a clear or a compaction drops from the prompt.
    """

    def __init__(
        self,
        session_id: str,
        client: AsyncThreadkeep,
        *,
        agent_id: str | None = None,
        user_id: str | None = None,
        session_settings: SessionSettings | None = None,
    ) -> None:
        self.session_id, self.session_settings, self._client = session_id, session_settings, client
        self._owner: CreateChat = {"externalId": session_id}
        if agent_id is not None:
            self._owner["agentId"] = agent_id
        if user_id is not None:
            self._owner["userId"] = user_id
        # Compaction clears the session, and then adds some of the same messages again. Memory already has these.
        self._cleared: set[tuple[str, str]] = set()
        self._clear_finished = False

    async def chat(self) -> Chat:
        """Returns the session's chat, creating it if need be."""
        return await self._client.create_chat(**self._owner)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        if self._clear_finished:
            # A run reads before it writes, and what it then adds is newly said.
            self._cleared.clear()
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        return cast(list[TResponseInputItem], await self._last_items(await self.chat(), limit))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        chat = await self.chat()
        for start in range(0, len(items), _APPEND):
            messages = cast(list[dict[str, Any]], items[start : start + _APPEND])
            attributes: list[MessageAttributes] = [{"externalId": str(uuid.uuid4())} for _ in messages]
            for message, own in zip(messages, attributes, strict=True):
                if _words(message) in self._cleared:
                    own["memory"] = False
            await self._client.append_formatted_messages(chat["id"], format="openai-responses", messages=messages, attributes=attributes)
        self._cleared.clear()

    async def pop_item(self) -> TResponseInputItem | None:
        """Takes the last item off the chat's current branch, and so out of memory."""
        while True:
            chat = await self.chat()
            if not (last := await self._last_items(chat, 1)):
                return None
            try:
                await self._client.rewind_chat(chat["id"], count=1, ifHeadSeq=chat["headSeq"])
            except ConflictError:
                # Try again only if another writer got there first.
                if (await self.chat())["headSeq"] == chat["headSeq"]:
                    raise
            else:
                return cast(TResponseInputItem, last[0])

    async def clear_session(self) -> None:
        self._clear_finished = False
        chat = await self.chat()
        self._cleared |= {words for item in await self._last_items(chat, None) if (words := _words(item))}
        await self._client.update_chat(chat["id"], windowAfterSeq=chat["headSeq"])
        self._clear_finished = True

    async def _last_items(self, chat: Chat, limit: int | None) -> list[dict[str, Any]]:
        items: list[dict[str, Any]] = []
        if limit is not None and limit <= 0:
            return items
        page = min(limit or _PAGE, _PAGE)
        async for item in self._client.iter_formatted_messages(
            chat["id"], format="openai-responses", window=True, beforeSeq=chat["headSeq"] + 1, limit=page
        ):
            items.append(item)
            if len(items) == limit:
                break
        return items[::-1]


def _words(item: Mapping[str, Any]) -> tuple[str, str] | None:
    """Returns a message's role and text. Compaction keeps those, but not the rest of its form."""
    if "role" not in item or not (content := item.get("content")):
        return None
    return item["role"], content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
