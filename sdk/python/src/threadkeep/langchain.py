"""A middleware for the agents of LangChain and LangGraph."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Iterator, Mapping
from itertools import islice
from typing import Annotated, Any, NotRequired, TypedDict, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import StructuredTool, ToolException
from langgraph.channels import UntrackedValue
from langgraph.config import get_config
from langgraph.runtime import Runtime

from . import ForbiddenError, NotFoundError, Threadkeep, ValidationError
from .types import ContextRequest, NewMessage, Tool

# Marks the externalIds of a thread's messages, among any others in its chat.
_PREFIX = "langchain:"
_APPEND, _QUERY_CHARS = 500, 16_000


class _Owner(TypedDict, total=False):
    agentId: str
    userId: str


class _Recorded(TypedDict):
    """What the chat had of the thread at one checkpoint. Going back to that checkpoint brings this back too."""

    chat_id: str
    head_seq: int
    # The seq and the digest of each message, by its id.
    messages: dict[str, tuple[int, str]]


class _State(AgentState[Any]):
    threadkeep_recorded: NotRequired[Annotated[_Recorded, PrivateStateAttr]]
    # The id of the user's message, and its memory block. No checkpoint holds it, since a delete could not reach it there.
    threadkeep_block: NotRequired[Annotated[tuple[str, str], UntrackedValue, PrivateStateAttr]]


class ThreadkeepMiddleware(AgentMiddleware[_State, Any]):
    """Records each thread as a chat, and gives the model the memory block and the memory tools.

    The chat's `externalId` is the run's `thread_id`. Its user is `user_id` in the run's `configurable`, or else the one given here.
    """

    state_schema = _State

    def __init__(self, client: Threadkeep, *, agent_id: str | None = None, user_id: str | None = None, tools: bool = True) -> None:
        self._client, self._agent_id, self._user_id = client, agent_id, user_id
        self.tools = [self._tool(spec) for spec in client.list_tools()["items"]] if tools else []

    def before_model(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        recorded = self._record(state)
        update: dict[str, Any] = {"threadkeep_recorded": recorded}
        asked = next((message for message in reversed(state["messages"]) if isinstance(message, HumanMessage)), None)
        # One block serves a whole tool loop, so that the provider can cache the prompt.
        if asked and asked.id != state.get("threadkeep_block", ("", ""))[0]:
            request = cast(ContextRequest, {**self._owner(), "query": asked.text[:_QUERY_CHARS]})
            if in_prompt := [seq for seq, _ in recorded["messages"].values()]:
                request["exclude"] = {"chatId": recorded["chat_id"], "fromSeq": min(in_prompt)}
            update["threadkeep_block"] = (asked.id, self._client.get_memory_context(**request)["text"])
        return update

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return {"threadkeep_recorded": self._record(state)}

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]) -> ModelResponse[Any]:
        return handler(_with_block(request))

    async def abefore_model(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await asyncio.to_thread(self.before_model, state, runtime)

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(_with_block(request))

    def _owner(self) -> _Owner:
        owner: _Owner = {}
        if self._agent_id is not None:
            owner["agentId"] = self._agent_id
        if (user_id := get_config().get("configurable", {}).get("user_id", self._user_id)) is not None:
            owner["userId"] = str(user_id)
        return owner

    def _tool(self, spec: Tool) -> StructuredTool:
        def call(**arguments: object) -> str:
            try:
                return json.dumps(self._client.call_tool(spec["name"], **self._owner(), arguments=arguments), ensure_ascii=False)
            except (ValidationError, NotFoundError, ForbiddenError) as mistake:
                raise ToolException(mistake.detail) from mistake

        return StructuredTool(
            name=spec["name"], description=spec["description"], args_schema=spec["inputSchema"], func=call, handle_tool_error=True
        )

    def _record(self, state: _State) -> _Recorded:
        """Stores the messages that are new or changed. One that has left the state, as for a summary, stays in the chat."""
        before = state.get("threadkeep_recorded")
        drafts = {str(m.id): _draft(m) for m in state["messages"] if m.additional_kwargs.get("lc_source") != "summarization"}
        digests = {id: hashlib.sha256(json.dumps(draft, sort_keys=True).encode()).hexdigest()[:16] for id, draft in drafts.items()}
        thread = get_config().get("configurable", {}).get("thread_id")
        if thread is None:
            chat_id = (
                before["chat_id"]
                if before
                else self._client.create_chat(**self._owner(), externalId=_PREFIX + next(iter(drafts), ""))["id"]
            )
        else:
            chat_id = self._client.create_chat(**self._owner(), externalId=str(thread))["id"]

        if before:
            known = {id: entry for id, entry in before["messages"].items() if id in drafts}
        else:
            known = {id: (seq, digests[id]) for id, seq in zip(drafts, self._resent(chat_id, list(drafts.values())), strict=False)}
        head = before["head_seq"] if before and before["chat_id"] == chat_id else 0
        changed = [id for id in drafts if id not in known or known[id][1] != digests[id]]
        if head and (first_new := next((id for id in changed if id not in known), None)) and self._has_forked(chat_id, head):
            drafts[first_new]["parentSeq"] = head

        for start in range(0, len(changed), _APPEND):
            ids = changed[start : start + _APPEND]
            stored = self._client.append_messages(chat_id, messages=[drafts[id] for id in ids], onConflict="replace")["items"]
            known |= {id: (message["seq"], digests[id]) for id, message in zip(ids, stored, strict=True)}
            head = max(head, *(message["seq"] for message in stored))
        return {"chat_id": chat_id, "head_seq": head, "messages": known}

    def _resent(self, chat_id: str, drafts: list[NewMessage]) -> list[int]:
        """Returns the seqs of the first drafts, if the chat ends with them. An agent with no checkpointer is given its history anew."""
        if len(drafts) < 2:
            return []
        newest = self._client.iter_messages(chat_id, limit=min(len(drafts), 200))
        stored = list(islice(newest, len(drafts) - 1))[::-1]
        had, given = [_gist(message) for message in stored], [_gist(draft) for draft in drafts]
        start = next(start for start in range(len(had) + 1) if had[start:] == given[: len(had) - start])
        return [message["seq"] for message in stored[start:]]

    def _has_forked(self, chat_id: str, head: int) -> bool:
        """Reports whether the run goes on from another checkpoint than the chat's current branch does."""
        newest = self._client.iter_messages(chat_id, view="compact", limit=5)
        if next((m["seq"] for m in newest if m.get("externalId", "").startswith(_PREFIX)), head) == head:
            return False
        # Nothing can follow a message that was deleted.
        return bool(self._client.list_messages(chat_id, view="compact", branch="all", afterSeq=head - 1, beforeSeq=head + 1)["items"])


def _with_block(request: ModelRequest[Any]) -> ModelRequest[Any]:
    """Puts the memory block before the user's words, in the request alone."""
    state: Mapping[str, Any] = request.state
    asked, block = state.get("threadkeep_block", ("", ""))
    if not block:
        return request

    def prefixed(message: AnyMessage) -> AnyMessage:
        content = message.content
        return message.model_copy(
            update={"content": f"{block}\n\n{content}" if isinstance(content, str) else [{"type": "text", "text": block}, *content]}
        )

    return request.override(messages=[prefixed(message) if message.id == asked else message for message in request.messages])


def _gist(message: Mapping[str, Any]) -> tuple[str, str]:
    parts = message["content"].get("parts", [])
    return message["role"], "".join(part.get("text", "") for part in parts if part["type"] == "text")


def _draft(message: AnyMessage) -> NewMessage:
    draft: NewMessage = {"role": "user", "externalId": _PREFIX + str(message.id), "content": ""}
    parts = list(_parts(message))
    if isinstance(message, ToolMessage):
        draft["role"] = "tool"
        parts = [{"type": "toolResult", "callId": message.tool_call_id, "result": message.content, "isError": message.status == "error"}]
    elif isinstance(message, AIMessage):
        draft["role"] = "assistant"
    elif isinstance(message, SystemMessage):
        draft["role"] = "system"
    draft["content"] = {"parts": parts} if parts else {"text": ""}
    if message.name:
        draft["name"] = message.name
    return draft


def _parts(message: AnyMessage) -> Iterator[dict[str, Any]]:
    block: Mapping[str, Any]
    for block in message.content_blocks:
        match block["type"]:
            case "text":
                yield {"type": "text", "text": block["text"]}
            case "reasoning":
                yield {"type": "reasoning", "text": block.get("reasoning", "")}
            case "tool_call":
                yield {"type": "toolCall", "id": block["id"], "name": block["name"], "arguments": block["args"]}
            case "invalid_tool_call" if block.get("id") and block.get("name"):
                yield {"type": "toolCall", "id": block["id"], "name": block["name"], "arguments": block.get("args")}
            case "image" | "audio" | "video" | "file" if "url" in block or "base64" in block:
                media_type = block.get("mime_type", "image/*" if block["type"] == "image" else "application/octet-stream")
                yield {"type": "file", "url": block.get("url") or f"data:{media_type};base64,{block['base64']}", "mediaType": media_type}
            case _:
                yield dict(block)
