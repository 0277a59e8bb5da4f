import json
import os

import httpx2
import pytest
from agents import Agent, OpenAIResponsesCompactionSession, OpenAIResponsesModel, RunConfig, Runner, Session, SessionSettings, function_tool
from openai import AsyncOpenAI

from threadkeep import AsyncThreadkeep
from threadkeep.openai_agents import ThreadkeepSession

pytestmark = pytest.mark.anyio


@function_tool
def weather(city: str) -> str:
    return f"Snow in {city}"


async def run(session: Session, text: str) -> str:
    async with AsyncOpenAI(base_url=os.environ["MODEL_URL"], api_key=os.environ["MODEL_KEY"]) as openai:
        assistant = Agent(name="assistant", model=OpenAIResponsesModel("scripted", openai), tools=[weather])
        result = Runner.run_streamed(assistant, text, session=session, run_config=RunConfig(tracing_disabled=True))
        async for _ in result.stream_events():
            pass
    return result.final_output


async def copies_in_memory(atk: AsyncThreadkeep, session: ThreadkeepSession, text: str) -> int:
    messages = atk.iter_messages((await session.chat())["id"])
    return len([message async for message in messages if message["memory"] and message["content"]["text"] == text])


async def recalled(atk: AsyncThreadkeep, agent: str, query: str) -> list[str]:
    return [hit["text"] for hit in (await atk.search_memory(agentId=agent, query=query, waitMs=30_000))["hits"]]


async def test_a_run_goes_on_from_the_items_of_another_process(atk: AsyncThreadkeep, agent: str) -> None:
    assert await run(ThreadkeepSession("s", atk, agent_id=agent), 'call weather {"city": "Oslo"}') == "The tool said Snow in Oslo"
    session = ThreadkeepSession("s", atk, agent_id=agent)
    items = await session.get_items()
    assert [item.get("type") for item in items] == [None, "function_call", "function_call_output", "message"]
    assert [await session.get_items(limit) for limit in (0, 2)] == [[], items[-2:]]
    assert await ThreadkeepSession("s", atk, agent_id=agent, session_settings=SessionSettings(limit=1)).get_items() == items[-1:]
    assert await ThreadkeepSession("s", atk, agent_id=agent, user_id="another").get_items() == []
    assert "Snow in Oslo" in await run(session, "Show your prompt.")


async def test_pop_takes_an_item_out_of_memory_and_clear_does_not(atk: AsyncThreadkeep, agent: str) -> None:
    session = ThreadkeepSession("s", atk, agent_id=agent)
    kept, call = {"role": "user", "content": "I live in Oslo."}, {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
    popped = [{"role": "user", "content": "I live in Rome."}, call, {"type": "function_call_output", "call_id": "c", "output": "ok"}]
    await session.add_items([kept, *popped])
    assert [await session.pop_item() for _ in popped] == popped[::-1]
    await session.clear_session()
    assert (await session.get_items(), await session.pop_item()) == ([], None)
    assert await recalled(atk, agent, "Where do I live?") == ["I live in Oslo."]

    await run(session, "I live in Oslo.")
    assert await copies_in_memory(atk, session, "I live in Oslo.") == 2, "it was said again"


async def test_compaction_shortens_the_prompt_and_memory_has_each_message_once(atk: AsyncThreadkeep, agent: str) -> None:
    def compact(request: httpx2.Request) -> httpx2.Response:
        """As OpenAI's route does, it keeps the user's messages and folds the rest."""
        said = [item["content"] for item in json.loads(request.content)["input"] if item.get("role") == "user"]
        parts = [[{"type": "input_text", "text": content}] if isinstance(content, str) else content for content in said]
        output = [{"type": "message", "role": "user", "content": content} for content in parts]
        return httpx2.Response(200, json={"id": "r", "output": [*output, {"type": "compaction", "id": "c", "encrypted_content": "folded"}]})

    openai = AsyncOpenAI(
        base_url=os.environ["MODEL_URL"], api_key="unused", http_client=httpx2.AsyncClient(transport=httpx2.MockTransport(compact))
    )
    stored = ThreadkeepSession("s", atk, agent_id=agent)
    session = OpenAIResponsesCompactionSession(
        "s", stored, client=openai, compaction_mode="input", should_trigger_compaction=lambda seen: len(seen["session_items"]) >= 4
    )
    await run(session, "My cat is called Miso.")
    await run(session, 'call weather {"city": "Oslo"}')
    assert [item.get("role", item["type"]) for item in await stored.get_items()] == ["user", "user", "compaction"]
    await session.run_compaction({"force": True})

    assert len(await stored.get_items()) == 3
    assert await copies_in_memory(atk, stored, "My cat is called Miso.") == 1
    assert (await recalled(atk, agent, "cat Miso")).count("My cat is called Miso.") == 1
    assert "The tool said Snow in Oslo" in await recalled(atk, agent, "snow")


async def test_more_items_than_one_append_or_page_holds(atk: AsyncThreadkeep, agent: str) -> None:
    await atk.create_chat(agentId=agent, externalId="s", memory=False)
    session, items = ThreadkeepSession("s", atk, agent_id=agent), [{"role": "user", "content": str(n)} for n in range(501)]
    await session.add_items(items)
    assert await session.get_items() == items
