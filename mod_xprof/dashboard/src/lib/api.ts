/* SPDX-License-Identifier: Apache-2.0 */
import { queryString, type Params } from './params';

/** A refusal by the server, or with status 0 a failure to reach it. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
    /** Where a query, filter or time went wrong, from 1. */
    readonly column?: number,
    readonly parameter?: string,
  ) {
    super(message);
  }
}

/** The URL of a route such as "api/traces", under whatever prefix serves the dashboard. */
export function apiUrl(path: string, params?: Params): string {
  // Built from the origin, as fetch() refuses a base URL that holds a password.
  return new URL(path + queryString(params), location.origin + location.pathname).href;
}

interface Refusal {
  message?: string;
  error?: string;
  column?: number;
  parameter?: string;
}

/** Explains a failed reply, whose body may be our JSON, plain text or httpd's error page. */
export function refusal(status: number, contentType: string | null, body: string): ApiError {
  const fallback = `The server answered with status ${status}.`;
  if (contentType?.startsWith('text/plain')) return new ApiError(body.trim() || fallback, status);
  try {
    const { message, error, column, parameter } = JSON.parse(body) as Refusal;
    return new ApiError(message ?? error ?? fallback, status, column, parameter);
  } catch {
    return new ApiError(fallback, status);
  }
}

export function asApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  return new ApiError(error instanceof Error ? error.message : String(error), 0);
}

/** Resolves to a 2xx reply, and throws ApiError otherwise. */
export async function request(path: string, params?: Params, init?: RequestInit) {
  const reply = await fetch(apiUrl(path, params), { cache: 'no-store', ...init }).catch(() => {
    throw new ApiError('The server cannot be reached.', 0);
  });
  if (reply.ok) return reply;
  throw refusal(reply.status, reply.headers.get('Content-Type'), await reply.text());
}

export async function getJson<T>(path: string, params?: Params, signal?: AbortSignal): Promise<T> {
  const reply = await request(path, params, { signal });
  return (await reply.json()) as T;
}

/** Sends parameters as a form, which keeps them out of the access log. */
export function post(path: string, params?: Params): Promise<Response> {
  return request(path, {}, { method: 'POST', body: new URLSearchParams(queryString(params)) });
}
