/* SPDX-License-Identifier: Apache-2.0 */
import { queryString, type Params } from './params';
import { queue } from './queue';
import { createSignal } from './signal';

/** A refusal by the server, or with status 0 a failure to reach it. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
    /** Where a query, filter or time went wrong, from 1. */
    readonly column?: number,
    readonly parameter?: string,
    /** When a trace that was not found began, in Unix seconds. */
    readonly start?: number,
  ) {
    super(message);
  }

  /** Whether the same request could succeed later. */
  get mayPass(): boolean {
    return this.status === 0 || this.status >= 500;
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
  start?: number;
}

/** Explains a failed reply, whose body may be our JSON, plain text or httpd's error page. */
export function refusal(status: number, contentType: string | null, body: string): ApiError {
  const fallback = `The server answered with status ${status}.`;
  if (contentType?.startsWith('text/plain')) return new ApiError(body.trim() || fallback, status);
  try {
    const { message, error, column, parameter, start } = JSON.parse(body) as Refusal;
    return new ApiError(message ?? error ?? fallback, status, column, parameter, start);
  } catch {
    return new ApiError(fallback, status);
  }
}

export function asApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  return new ApiError(error instanceof Error ? error.message : String(error), 0);
}

/** The server stops reading a store after 5 s. The rest is for a large reply on a slow line. */
const TIME_LIMIT_MS = 20_000;
const FIRST_RETRY_MS = 150;
const BUSY = 503;

export interface RequestOptions {
  method?: 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  body?: URLSearchParams;
  signal?: AbortSignal;
  /** From the first attempt to the end of the reply. */
  timeLimitMs?: number;
  /** Skips the queue. For a cheap request whose purpose is to show that the server answers. */
  urgent?: boolean;
}

export interface Reply {
  headers: Headers;
  text: string;
}

/** Set while the server does not answer. The next reply of any kind clears it. */
export const outage = createSignal<ApiError | undefined>(undefined);
let replies = 0;

/** As AbortSignal.any(), which Firefox before 124 and Safari before 17.4 lack. */
function firstOf(signals: AbortSignal[]): AbortSignal {
  const controller = new AbortController();
  for (const signal of signals) {
    if (signal.aborted) controller.abort();
    signal.addEventListener('abort', () => controller.abort(), { signal: controller.signal });
  }
  return controller.signal;
}

/** Sends once, and reads the whole reply. */
async function send(url: string, options: RequestOptions, limit: AbortSignal) {
  const { method, body } = options;
  const signal = options.signal ? firstOf([options.signal, limit]) : limit;
  const repliesBefore = replies;
  try {
    const response = await fetch(url, { cache: 'no-store', method, body, signal });
    const { ok, status, headers } = response;
    const text = await response.text();
    replies++;
    if (outage.get()) outage.set(undefined);
    return { ok, status, headers, text };
  } catch {
    const error = new ApiError(
      limit.aborted
        ? 'The server is not answering. Every worker of httpd may be busy or hung.'
        : 'The server cannot be reached.',
      0,
    );
    // If other requests were answered meanwhile, only this one is at fault.
    if (!options.signal?.aborted && replies === repliesBefore) outage.set(error);
    throw error;
  }
}

/** The profiler holds few of httpd's workers, and asks further requests to come back. */
async function sendUntilAdmitted(url: string, options: RequestOptions): Promise<Reply> {
  const { timeLimitMs = TIME_LIMIT_MS } = options;
  const limit = AbortSignal.timeout(timeLimitMs);
  // Retries stop at half of the limit, so that a busy server is not reported as a silent one.
  const lastRetry = Date.now() + timeLimitMs / 2;
  for (let pauseMs = FIRST_RETRY_MS; ; pauseMs *= 2) {
    const { ok, status, headers, text } = await send(url, options, limit);
    if (ok) return { headers, text };
    // The worker is often held by this page's own last request, so the first retries come early.
    const waitMs = Math.min(pauseMs, 1000 * Number(headers.get('Retry-After')));
    if (status !== BUSY || !(waitMs > 0) || Date.now() + waitMs > lastRetry) {
      throw refusal(status, headers.get('Content-Type'), text);
    }
    await new Promise((resume) => setTimeout(resume, waitMs));
  }
}

/** Resolves to a 2xx reply, and throws ApiError otherwise. */
export function request(path: string, params?: Params, options: RequestOptions = {}) {
  const task = () => sendUntilAdmitted(apiUrl(path, params), options);
  return options.urgent ? task() : queue(task);
}

export async function getJson<T>(path: string, params?: Params, options?: RequestOptions) {
  return JSON.parse((await request(path, params, options)).text) as T;
}

/** Sends parameters as a form, which keeps them out of the access log. */
export function post(path: string, params?: Params): Promise<Reply> {
  return request(path, {}, { method: 'POST', body: new URLSearchParams(queryString(params)) });
}
