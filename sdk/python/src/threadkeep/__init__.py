"""The Python client of Threadkeep. Requests and replies are dicts, whose types are in `threadkeep.types`."""

from ._client import AsyncThreadkeep, Threadkeep
from ._errors import (
    APIError,
    AuthenticationError,
    ConflictError,
    ForbiddenError,
    NetworkError,
    NotFoundError,
    RateLimitError,
    ServerError,
    ThreadkeepError,
    TurnError,
    ValidationError,
)

__all__ = [
    "APIError",
    "AsyncThreadkeep",
    "AuthenticationError",
    "ConflictError",
    "ForbiddenError",
    "NetworkError",
    "NotFoundError",
    "RateLimitError",
    "ServerError",
    "Threadkeep",
    "ThreadkeepError",
    "TurnError",
    "ValidationError",
]
