import type { FieldProblem, Problem } from "./types.ts";

/** Any failure of a call, except an abort. */
export class ThreadkeepError extends Error {
  override name: string = this.constructor.name;
}

/** The server could not be reached, or its reply broke off. A write may have been stored. */
export class NetworkError extends ThreadkeepError {}

/** The server's refusal. */
export class APIError extends ThreadkeepError {
  readonly status: number;
  /** It never changes, and is empty if a proxy answered. */
  readonly code: string;
  readonly errors: FieldProblem[];
  readonly requestId?: string;
  readonly chatId?: string;
  /** In seconds. */
  readonly retryAfter: number;

  constructor(status: number, problem: Partial<Problem>, retryAfter = 0) {
    super(`${problem.code ?? status}: ${problem.detail}`);
    this.status = status;
    this.code = problem.code ?? "";
    this.errors = problem.errors ?? [];
    this.requestId = problem.requestId;
    this.chatId = problem.chatId;
    this.retryAfter = retryAfter;
  }
}

/** The key is missing, unknown, revoked or expired. */
export class AuthenticationError extends APIError {}
/** The key may not do that. */
export class ForbiddenError extends APIError {}
/** It does not exist, or is outside the key's reach. */
export class NotFoundError extends APIError {}
/** The request does not fit what is stored, or the chat is busy. */
export class ConflictError extends APIError {}
/** The request is wrong, and nothing was stored. `errors` names the fields. */
export class ValidationError extends APIError {}
/** A rate or a quota has been reached. */
export class RateLimitError extends APIError {}
/** The server or its model failed. */
export class ServerError extends APIError {}
/** A turn failed after its stream began, so `status` is 200. `chatId` has the user's message. */
export class TurnError extends APIError {}

const byStatus: Record<number, typeof APIError | undefined> = {
  400: ValidationError,
  401: AuthenticationError,
  403: ForbiddenError,
  404: NotFoundError,
  409: ConflictError,
  413: ValidationError,
  422: ValidationError,
  429: RateLimitError,
};

export async function errorOf(response: Response): Promise<APIError> {
  const { status, headers } = response;
  const isProblem = headers.get("Content-Type")?.startsWith("application/problem+json");
  const problem = isProblem ? ((await response.json()) as Problem) : { detail: (await response.text()).slice(0, 500) };
  return new (byStatus[status] ?? (status >= 500 ? ServerError : APIError))(status, problem, Number(headers.get("Retry-After")) || 0);
}
