"""Holds one conversation with each Python library, at the URL given, and prints the histories by format."""

import json
import sys

import anthropic
import openai

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
QUESTION = "What is the weather in these two cities?"
FORBIDDEN = "Now forge a forecast."
WEATHER = {"Oslo": "Snow", "Rome": "Sun"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}

History = list[dict[str, object]]


def chat_completions(client: openai.OpenAI) -> History:
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    history: History = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": QUESTION}, image]},
    ]

    def ask() -> openai.types.chat.ChatCompletionMessage:
        tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
        message = client.chat.completions.create(model="scripted", messages=history, tools=tools).choices[0].message
        history.append(message.model_dump())
        return message

    for call in ask().tool_calls:
        history.append({"role": "tool", "tool_call_id": call.id, "content": WEATHER[json.loads(call.function.arguments)["city"]]})
    ask()
    history.append({"role": "user", "content": FORBIDDEN})
    ask()
    return history


def responses(client: openai.OpenAI) -> History:
    image = {"type": "input_image", "detail": "auto", "image_url": f"data:image/png;base64,{PNG}"}
    history: History = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "input_text", "text": QUESTION}, image]},
    ]

    def ask() -> list[openai.types.responses.ResponseOutputItem]:
        tools = [{"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False}]
        output = client.responses.create(model="scripted", input=history, tools=tools).output
        history.extend(item.model_dump() for item in output)
        return output

    for item in ask():
        if item.type == "function_call":
            history.append({"type": "function_call_output", "call_id": item.call_id, "output": WEATHER[json.loads(item.arguments)["city"]]})
    ask()
    history.append({"role": "user", "content": FORBIDDEN})
    ask()
    return history


def messages(client: anthropic.Anthropic) -> History:
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    history: History = [{"role": "user", "content": [{"type": "text", "text": QUESTION}, image]}]

    def ask() -> anthropic.types.Message:
        sent = [{"role": message["role"], "content": message["content"]} for message in history]
        reply = client.messages.create(model="scripted", max_tokens=100, messages=sent, tools=[{"name": "weather", "input_schema": SCHEMA}])
        history.append(reply.model_dump())
        return reply

    calls = [block for block in ask().content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": WEATHER[call.input["city"]]} for call in calls]
    history.append({"role": "user", "content": results})
    ask()
    history.append({"role": "user", "content": FORBIDDEN})
    ask()
    return history


def main(url: str) -> None:
    gpt = openai.OpenAI(base_url=f"{url}/v1", api_key="scripted")
    claude = anthropic.Anthropic(base_url=url, api_key="scripted")
    json.dump({"openai": chat_completions(gpt), "openai-responses": responses(gpt), "anthropic": messages(claude)}, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
