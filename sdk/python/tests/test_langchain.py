import os
from typing import Any

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, SummarizationMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from threadkeep import Threadkeep
from threadkeep.langchain import ThreadkeepMiddleware

THREAD = {"configurable": {"thread_id": "t"}}


def weather(city: str) -> str:
    """Tells the weather."""
    return f"Snow in {city}"


def model() -> ChatOpenAI:
    return ChatOpenAI(model="scripted", base_url=os.environ["MODEL_URL"], api_key=os.environ["MODEL_KEY"], streaming=True)


def graph(tk: Threadkeep, agent: str, *others: AgentMiddleware, saved: bool = True) -> CompiledStateGraph:
    middleware = [ThreadkeepMiddleware(tk, agent_id=agent), *others]
    return create_agent(model(), [weather], middleware=middleware, checkpointer=InMemorySaver() if saved else None)


def ask(bot: CompiledStateGraph, text: str, config: dict[str, Any] = THREAD) -> str:
    return bot.invoke({"messages": [("user", text)]}, config)["messages"][-1].text


def chat_of(tk: Threadkeep, agent: str) -> str:
    return tk.list_chats(agentId=agent, externalId="t")["items"][0]["id"]


def said(tk: Threadkeep, agent: str, branch: str = "current") -> list[str]:
    return [message["content"]["text"] for message in tk.iter_messages(chat_of(tk, agent), order="asc", branch=branch)]


def test_a_thread_is_recorded_once_with_its_tools_and_an_approval(tk: Threadkeep, agent: str) -> None:
    bot = graph(tk, agent, HumanInTheLoopMiddleware({"weather": True}))
    ask(bot, 'call weather {"city": "Oslo"}')
    bot.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    ask(bot, "Thanks.")
    stored = tk.list_formatted_messages(chat_of(tk, agent), format="openai", order="asc")["items"]
    assert [message["role"] for message in stored] == ["user", "assistant", "tool", "assistant", "user", "assistant"]
    assert (stored[1]["tool_calls"][0]["function"]["name"], stored[2]["content"]) == ("weather", "Snow in Oslo")


@pytest.mark.anyio
@pytest.mark.usefixtures("atk")
async def test_a_new_thread_recalls_by_the_block_and_the_tools_for_its_user_alone(tk: Threadkeep, agent: str) -> None:
    bot = graph(tk, agent)

    async def ask_as(user: str, thread: str, text: str) -> str:
        state = await bot.ainvoke({"messages": [("user", text)]}, {"configurable": {"thread_id": thread, "user_id": user}})
        assert state["messages"][0].text == text
        return state["messages"][-1].text

    await ask_as("ann", "1", "My cat is called Miso.")
    tk.search_memory(agentId=agent, userId="ann", query="cat", waitMs=30_000)
    assert "Miso" in await ask_as("ann", "2", "What is my cat called? Show your prompt.")
    assert "Miso" in await ask_as("ann", "3", 'call memory_search {"query": "cat"}')
    assert "Miso" not in await ask_as("bob", "4", "What is my cat called? Show your prompt.")
    assert "Miso" not in await ask_as("bob", "5", 'call memory_search {"query": "cat", "userId": "ann"}')
    assert "query" in await ask_as("bob", "6", 'call memory_search {"query": {}}'), "a mistake goes back to the model"

    await ask_as("ann", "7", "What is my cat called?")
    assert "Miso" not in str(list(bot.checkpointer.list({"configurable": {"thread_id": "7"}}))), "a checkpoint holds the block"


def test_going_back_to_a_checkpoint_makes_a_branch_and_another_writer_does_not(tk: Threadkeep, agent: str) -> None:
    bot = graph(tk, agent)
    ask(bot, "One.")
    fork = bot.get_state(THREAD).config
    ask(bot, "Two.")
    ask(bot, "Two again.", fork)
    tk.append_messages(chat_of(tk, agent), messages=[{"role": "assistant", "content": "A person steps in."}])
    ask(bot, "Three.")
    assert [text for text in said(tk, agent) if "Reply" not in text] == ["One.", "Two again.", "A person steps in.", "Three."]
    assert "Two." in said(tk, agent, "all")


def test_a_summary_takes_nothing_from_the_chat_and_is_not_the_users_words(tk: Threadkeep, agent: str) -> None:
    bot = graph(tk, agent, SummarizationMiddleware(model(), trigger=("messages", 3), keep=("messages", 1)))
    for text in ("One.", "Two.", "Three."):
        ask(bot, text)
    assert len(bot.get_state(THREAD).values["messages"]) == 3
    assert said(tk, agent)[::2] == ["One.", "Two.", "Three."]


def test_a_history_that_is_passed_anew_is_stored_once(tk: Threadkeep, agent: str) -> None:
    bot, history = graph(tk, agent, saved=False), []
    for text in ("Yes.", "Yes.", "No."):
        history.append(("user", text))
        history.append(("assistant", bot.invoke({"messages": history}, THREAD)["messages"][-1].text))
    assert said(tk, agent) == [text for _, text in history]
    ask(bot, "No thread.", {})
    assert [chat["messageCount"] for chat in tk.iter_chats(agentId=agent)] == [2, 6]


def test_what_was_deleted_does_not_come_back_from_a_checkpoint(tk: Threadkeep, agent: str) -> None:
    bot = graph(tk, agent)
    ask(bot, "Secret.")
    tk.delete_chat(chat_of(tk, agent))
    ask(bot, "Two.")
    tk.delete_message(chat_of(tk, agent), tk.list_messages(chat_of(tk, agent))["items"][0]["id"])
    ask(bot, "Three.")
    assert said(tk, agent)[:2] == ["Two.", "Three."]
