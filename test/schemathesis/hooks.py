import schemathesis

# An import's body is JSON lines, and one JSON value is such a line.
schemathesis.serializer.alias("application/x-ndjson", "application/json")
