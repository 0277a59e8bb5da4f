export type { CallOptions } from "./call.ts";
export { Threadkeep } from "./client.ts";
export {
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
} from "./errors.ts";
export type { Settings } from "./transport.ts";
export type * from "./types.ts";
