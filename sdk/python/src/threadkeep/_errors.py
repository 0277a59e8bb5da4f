"""The errors that a call can raise."""

from typing import Any

import httpx2

from .types import FieldProblem


class ThreadkeepError(Exception):
    """Any failure of a call."""


class NetworkError(ThreadkeepError):
    """The server could not be reached, or its reply broke off. A write may have been stored."""


class APIError(ThreadkeepError):
    """The server's refusal. `code` never changes, and is empty if a proxy answered."""

    def __init__(self, status: int, problem: dict[str, Any], retry_after: float = 0) -> None:
        super().__init__(status, problem, retry_after)
        self.status, self.retry_after = status, retry_after
        self.code: str = problem.get("code", "")
        self.detail: str = problem.get("detail", "")
        self.errors: list[FieldProblem] = problem.get("errors", [])
        self.request_id: str | None = problem.get("requestId")
        self.chat_id: str | None = problem.get("chatId")

    def __str__(self) -> str:
        return f"{self.code or self.status}: {self.detail}"


class AuthenticationError(APIError):
    """The key is missing, unknown, revoked or expired."""


class ForbiddenError(APIError):
    """The key may not do that."""


class NotFoundError(APIError):
    """It does not exist, or is outside the key's reach."""


class ConflictError(APIError):
    """The request does not fit what is stored, or the chat is busy."""


class ValidationError(APIError):
    """The request is wrong, and nothing was stored. `errors` names the fields."""


class RateLimitError(APIError):
    """A rate or a quota has been reached."""


class ServerError(APIError):
    """The server or its model failed."""


class TurnError(APIError):
    """A turn failed after its stream began, so `status` is 200. `chat_id` has the user's message."""


_BY_STATUS: dict[int, type[APIError]] = {
    400: ValidationError,
    401: AuthenticationError,
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
    413: ValidationError,
    422: ValidationError,
    429: RateLimitError,
}


def error_of(response: httpx2.Response) -> APIError:
    status, wait = response.status_code, response.headers.get("Retry-After", "")
    is_problem = response.headers.get("Content-Type", "").startswith("application/problem+json")
    problem = response.json() if is_problem else {"detail": response.text[:500]}
    return _BY_STATUS.get(status, ServerError if status >= 500 else APIError)(status, problem, int(wait) if wait.isdecimal() else 0)
