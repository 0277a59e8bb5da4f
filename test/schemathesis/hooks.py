import schemathesis

# An import's body is JSON lines, and one JSON value is such a line.
schemathesis.serializer.alias("application/x-ndjson", "application/json")


@schemathesis.hook
def before_load_schema(context: schemathesis.HookContext, document: dict) -> None:
    """The document describes a stream as text. Schemathesis wants the schema of one event."""
    for operations in document["paths"].values():
        for operation in operations.values():
            if stream := operation["responses"].get("200", {}).get("content", {}).get("text/event-stream"):
                data = {**stream["schema"], "contentMediaType": "application/json"}
                stream["schema"] = {"type": "object", "properties": {"data": data}}
