"""Talks to Threadkeep with the openai package, at the URL and with the key given, and prints what it got."""

import json
import sys

import openai
import pydantic

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
SKY = {"Oslo": "Snow", "Rome": "Sun"}


class Weather(pydantic.BaseModel):
    """Tells a city's weather."""

    city: str


class Trip(pydantic.BaseModel):
    """A planned trip."""

    city: str
    days: int


def converse(client: openai.OpenAI) -> list[str]:
    history: list[object] = [{"role": "system", "content": "Be brief."}]
    asked = {"model": "helper", "user": "ines", "messages": history}
    chat = client.chat.completions
    seen = [client.models.list().data[0].id]

    history.append({"role": "user", "content": "My ferret is called Quibble."})
    history.append(chat.create(**asked).choices[0].message)

    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    history.append({"role": "user", "content": [{"type": "text", "text": "What is this?"}, image]})
    chunks = list(chat.create(**asked, stream=True, stream_options={"include_usage": True}))
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)
    history.append({"role": "assistant", "content": text})
    seen += [text, str(chunks[-1].usage.total_tokens)]

    history.append({"role": "user", "content": "What is the weather?"})
    tools = [openai.pydantic_function_tool(Weather, name="weather")]
    with chat.stream(**asked, tools=tools) as stream:
        calling = stream.get_final_completion().choices[0].message
    history.append(calling)
    history.extend(
        {"role": "tool", "tool_call_id": call.id, "content": SKY[call.function.parsed_arguments.city]} for call in calling.tool_calls
    )
    answer = chat.create(**asked, tools=tools).choices[0].message
    history.append(answer.model_dump())

    history.append({"role": "user", "content": "Plan a trip."})
    planned = chat.parse(**asked, response_format=Trip).choices[0].message
    history.append(planned)

    history.append({"role": "user", "content": "Fail once."})
    return [*seen, answer.content, f"{planned.parsed.city} {planned.parsed.days}", chat.create(**asked).choices[0].message.content]


def failure(client: openai.OpenAI, text: str = "Hi", model: str = "helper", **fields: object) -> str:
    try:
        list(client.chat.completions.create(model=model, user="other", messages=[{"role": "user", "content": text}], stream=True, **fields))
    except openai.APIError as error:
        return f"{type(error).__name__} {error.code}"
    return "no error"


def failures(client: openai.OpenAI) -> list[str]:
    return [
        failure(client.with_options(api_key="wrong")),
        failure(client, n=2),
        failure(client, extra_headers={"X-Chat-Id": "chat-00000000-0000-7000-8000-000000000000"}),
        failure(client, model="frugal"),
        failure(client, model="frugal"),
        failure(client, "Break off."),
        failure(client.with_options(max_retries=0), "Fail always."),
    ]


if __name__ == "__main__":
    threadkeep = openai.OpenAI(base_url=sys.argv[1], api_key=sys.argv[2])
    json.dump(converse(threadkeep) + failures(threadkeep), sys.stdout)
