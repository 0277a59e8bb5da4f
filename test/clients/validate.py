"""Reads a list of {format, messages}, and prints for each what its library finds wrong, or an empty string."""

import json
import sys
from collections.abc import Iterable

from anthropic.types import MessageParam
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam
from pydantic import TypeAdapter, ValidationError

ADAPTERS = {
    "openai": TypeAdapter(list[ChatCompletionMessageParam]),
    "openai-responses": TypeAdapter(list[ResponseInputItemParam]),
    "anthropic": TypeAdapter(list[MessageParam]),
}


def consume(value: object) -> object:
    """Pydantic checks the items of an Iterable only as they are read."""
    if isinstance(value, dict):
        return {name: consume(field) for name, field in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [consume(item) for item in value]
    return value


def fault(format_name: str, messages: list[object]) -> str:
    try:
        understood = consume(ADAPTERS[format_name].validate_python(messages))
    except ValidationError as error:
        return str(error)
    # Pydantic drops a field that it does not know, where a provider would refuse it.
    return "" if understood == messages else f"only this was understood: {understood}"


if __name__ == "__main__":
    json.dump([fault(history["format"], history["messages"]) for history in json.load(sys.stdin)], sys.stdout)
