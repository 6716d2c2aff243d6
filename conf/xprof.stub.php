<?php
// SPDX-License-Identifier: Apache-2.0

/*
 * The functions of xprof.so, for IDEs and static analysers. They do nothing in a request that is
 * not traced. Where the extension may be absent, guard them with function_exists().
 */

/** This request's trace id, 32 hexadecimal digits, or null if it is not traced. */
function xprof_trace_id(): ?string
{
}

/** Group this request under a name, such as "GET /orders/{id}", instead of by its URL. */
function xprof_set_endpoint(string $name): void
{
}

/**
 * Attach a value that `annotation.NAME` finds in a search. A later one replaces it.
 *
 * @param string|int|float|bool $value anything else is stored as the name of its type
 */
function xprof_annotate(string $name, mixed $value): void
{
}

/**
 * Start to time a span. One that is never ended lasts until the request does.
 *
 * @return int for xprof_span_end()
 */
function xprof_span_start(string $name): int
{
}

/** End a span. Spans may nest and overlap. */
function xprof_span_end(int $span): void
{
}

/**
 * Start a job, which gets a trace of its own. It ends the previous job, if that is still open.
 *
 * @param string $name the kind of job, such as "send-invoice", without an id
 */
function xprof_job_start(string $name): void
{
}

/** End the job. */
function xprof_job_end(bool $failed = false): void
{
}
