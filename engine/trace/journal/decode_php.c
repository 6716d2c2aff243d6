/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/journal/decoder.h"

#include <string.h>

typedef struct {
    const char *name;
    const char *file;
    uint32_t line;  /* where it was last met, which is where it is usually met again */
    uint32_t frame; /* 1 + the frame at that line, or 0 */
} function_t;

/* What a key stands for: an element of the trace's list for that type of event, or a stack. */
typedef struct {
    uint32_t type;
    int index;
} keyed_t;

typedef struct {
    xp_journal_decoder_t *decoder;
    xp_trace_t *trace;
    apr_array_header_t *files;     /* const char *, by id */
    apr_array_header_t *functions; /* function_t, by id */
    apr_array_header_t *keys;      /* keyed_t, by key */
    apr_array_header_t *sums;      /* xp_trace_call_t; they join the trace at the run's end */
    xp_stack_t stacks[XP_MAX_RECORDED_DEPTH + 1]; /* the current stack, at each depth */
    size_t depth;
    int64_t end_us; /* -1 until the run's end is read */
    bool is_fpm;
    int httpd_pairs[XP_PAIRS_SERVER + 1]; /* how many each list held before this run */
} run_t;

/* The element for an id that is being defined; the list grows with zeros. */
static void *define(apr_array_header_t *list, uint64_t id)
{
    if (id >= XP_MAX_RECORD_ID) {
        return NULL;
    }
    while ((uint64_t)list->nelts <= id) {
        memset(apr_array_push(list), 0, (size_t)list->elt_size);
    }
    return list->elts + id * (size_t)list->elt_size;
}

static void *look_up(const apr_array_header_t *list, uint64_t id)
{
    return id < (uint64_t)list->nelts ? list->elts + id * (size_t)list->elt_size : NULL;
}

static void define_key(run_t *run, uint64_t key, xp_event_type_t type,
                       const apr_array_header_t *list)
{
    keyed_t *keyed = define(run->keys, key);

    if (keyed) {
        *keyed = (keyed_t){type, list->nelts - 1};
    }
}

static xp_stack_t current_stack(const run_t *run)
{
    return run->stacks[run->depth];
}

static void read_run(run_t *run, const xp_record_event_t *event)
{
    xp_trace_t *trace = run->trace;

    run->is_fpm = strcmp(event->strings[0], "fpm-fcgi") == 0;
    if (run->decoder->wants_request_data) {
        trace->sample_interval_us = xp_decode_duration(event->numbers[0]);
        trace->memory_limit = xp_decode_amount(event->numbers[1]);
        trace->sapi = event->strings[0];
        trace->php_version = event->strings[1];
        trace->script = event->strings[2];
        trace->sampling_problem = event->strings[3];
    }
}

static void read_run_end(run_t *run, const xp_record_event_t *event)
{
    xp_trace_t *trace = run->trace;

    if (run->end_us >= 0) {
        return;
    }
    run->end_us = xp_decode_time(run->decoder, event->numbers[0]);
    trace->cpu_user_us += xp_decode_duration(event->numbers[1]);
    trace->cpu_system_us += xp_decode_duration(event->numbers[2]);
    if (xp_decode_amount(event->numbers[3]) >= trace->memory_peak) {
        trace->memory_peak = xp_decode_amount(event->numbers[3]);
        trace->memory_limit = xp_decode_amount(event->numbers[4]);
    }
    trace->opcache = event->numbers[5] <= XP_OPCACHE_FULL ? (uint32_t)event->numbers[5] : 0;
    if (!run->decoder->responded) {
        trace->status = xp_decode_status(event->numbers[6]);
    }
}

static void read_job(run_t *run, const xp_record_event_t *event)
{
    xp_trace_t *trace = run->trace;
    bool is_command = event->numbers[0] != 0;

    trace->method = is_command ? "CLI" : "JOB";
    trace->endpoint = event->strings[0];
    trace->command = event->strings[1];
    trace->vhost = event->strings[2];
    trace->url = is_command ? trace->command : trace->endpoint;
}

static void read_job_end(run_t *run, const xp_record_event_t *event)
{
    xp_trace_t *trace = run->trace;

    trace->exit_code = (uint32_t)(event->numbers[0] & UINT8_MAX);
    trace->weight = xp_decode_weight(&trace->id, event->numbers[1]);
    trace->heap_before = xp_decode_amount(event->numbers[2]);
    trace->heap_after = xp_decode_amount(event->numbers[3]);
}

static void read_job_problem(run_t *run, const xp_record_event_t *event)
{
    run->trace->job_problem = event->strings[0];
}

static void read_error_total(run_t *run, const xp_record_event_t *event)
{
    run->trace->unlisted_errors += xp_decode_amount(event->numbers[0]);
}

static void read_pair(run_t *run, const xp_record_event_t *event)
{
    apr_array_header_t *list = xp_decode_pair_list(run->trace, event->numbers[0]);

    if (!list || run->decoder->wants_request_data) {
        xp_trace_add_pair(list ? list : run->decoder->withheld, event->strings[0],
                          event->strings[1]);
    }
}

static void read_final_pairs(run_t *run, const xp_record_event_t *event)
{
    (void)event;
    for (int list = XP_PAIRS_GET; run->decoder->wants_request_data && list <= XP_PAIRS_SERVER;
         list++) {
        apr_array_header_t *pairs = xp_decode_pair_list(run->trace, (uint64_t)list);

        pairs->nelts =
            pairs->nelts < run->httpd_pairs[list] ? pairs->nelts : run->httpd_pairs[list];
    }
}

static void read_cut(run_t *run, const xp_record_event_t *event)
{
    xp_trace_note_cut(run->trace, event->strings[0], xp_decode_amount(event->numbers[0]));
}

static void read_target(run_t *run, const xp_record_event_t *event)
{
    run->decoder->target = event->strings[0];
}

static void read_endpoint(run_t *run, const xp_record_event_t *event)
{
    run->trace->endpoint = event->strings[0];
}

/* Like the request's data, these come from the first run: a later one is an error document. */
static void read_route(run_t *run, const xp_record_event_t *event)
{
    if (run->decoder->wants_request_data) {
        run->trace->route = event->strings[0];
        run->trace->route_method = event->strings[1];
    }
}

static void read_user(run_t *run, const xp_record_event_t *event)
{
    if (run->decoder->wants_request_data) {
        run->trace->user_id = event->strings[0];
    }
}

static void read_link(run_t *run, const xp_record_event_t *event)
{
    /* Two places are left for the links to the release. */
    if (run->decoder->wants_request_data && run->trace->links->nelts < XP_TRACE_MAX_LINKS - 2) {
        xp_trace_add_pair(run->trace->links, event->strings[0], event->strings[1]);
    }
}

static bool is_number(const char *text)
{
    return text[0] != '\0' && text[strspn(text, "0123456789+-.eE")] == '\0';
}

static void read_annotation(run_t *run, const xp_record_event_t *event)
{
    const char *value = event->strings[1];
    xp_annotation_type_t type = XP_ANNOTATION_STRING;

    if (event->numbers[0] == XP_ANNOTATION_NUMBER && is_number(value)) {
        type = XP_ANNOTATION_NUMBER;
    } else if (event->numbers[0] == XP_ANNOTATION_BOOLEAN) {
        type = XP_ANNOTATION_BOOLEAN;
        value = strcmp(value, "true") == 0 ? "true" : "false";
    }
    xp_trace_annotate(run->trace, event->strings[0], value, type);
}

static void read_file(run_t *run, const xp_record_event_t *event)
{
    const char **file = define(run->files, event->numbers[0]);

    if (file) {
        *file = event->strings[0];
    }
}

static void read_function(run_t *run, const xp_record_event_t *event)
{
    function_t *function = define(run->functions, event->numbers[0]);
    const char **file = look_up(run->files, event->numbers[1]);

    if (function) {
        *function = (function_t){.name = event->strings[0], .file = file && *file ? *file : ""};
    }
}

static void read_return(run_t *run, const xp_record_event_t *event)
{
    run->depth = event->numbers[0] < run->depth ? event->numbers[0] : run->depth;
}

static void read_frame(run_t *run, const xp_record_event_t *event)
{
    function_t unknown = {.name = "(unknown)", .file = ""};
    function_t *function = look_up(run->functions, event->numbers[1]);
    uint32_t line = (uint32_t)(event->numbers[2] & INT32_MAX);

    read_return(run, event);
    if (run->depth == XP_MAX_RECORDED_DEPTH) {
        return;
    }
    function = function && function->name ? function : &unknown;
    if (function->frame == 0 || function->line != line) {
        function->frame = 1 + xp_trace_frame(run->trace, function->name, function->file, line);
        function->line = line;
    }
    run->stacks[run->depth + 1] =
        xp_trace_stack(run->trace, current_stack(run), function->frame - 1);
    run->depth++;
}

static void add_sample(run_t *run, xp_stack_t stack, int64_t start_us, int64_t duration_us)
{
    const apr_array_header_t *samples = run->trace->samples;

    if (samples->nelts > 0) {
        const xp_trace_sample_t *last = XP_AT(samples, samples->nelts - 1, xp_trace_sample_t);
        start_us = start_us > last->start_us ? start_us : last->start_us;
    }
    if (stack != XP_STACK_NONE && duration_us > 0) {
        xp_trace_add_sample(run->trace, stack, start_us, duration_us);
    }
}

static void read_sample(run_t *run, const xp_record_event_t *event)
{
    add_sample(run, current_stack(run), xp_decode_time(run->decoder, event->numbers[0]),
               xp_decode_duration(event->numbers[1]));
}

static void read_growth(run_t *run, const xp_record_event_t *event)
{
    if (xp_decode_amount(event->numbers[0]) > run->trace->memory_step) {
        run->trace->memory_step = xp_decode_amount(event->numbers[0]);
        run->trace->memory_stack = current_stack(run);
    }
}

static void read_throw(run_t *run, const xp_record_event_t *event)
{
    keyed_t *keyed = define(run->keys, event->numbers[0]);

    if (keyed) {
        *keyed = (keyed_t){XP_EVENT_THROW, (int)current_stack(run)};
    }
}

static xp_stack_t stack_of_throw(const run_t *run, uint64_t key)
{
    const keyed_t *keyed = look_up(run->keys, key);

    return keyed && keyed->type == XP_EVENT_THROW ? (xp_stack_t)keyed->index : XP_STACK_NONE;
}

static void read_error(run_t *run, const xp_record_event_t *event)
{
    uint64_t throw_key = event->numbers[5];

    *xp_trace_add_error(run->trace) = (xp_trace_error_t){
        .type = event->strings[0],
        .message = event->strings[1],
        .file = event->strings[2],
        .start_us = xp_decode_time(run->decoder, event->numbers[1]),
        .line = (uint32_t)(event->numbers[2] & INT32_MAX),
        .count = 1,
        .class = event->strings[3],
        .handled = throw_key != 0 && event->numbers[4] == 0,
        .stack = throw_key != 0 ? stack_of_throw(run, throw_key) : current_stack(run),
        .silenced = event->numbers[3] != 0,
        .fatal = event->numbers[4] != 0,
    };
    define_key(run, event->numbers[0], XP_EVENT_ERROR, run->trace->errors);
}

static void read_repeats(run_t *run, const xp_record_event_t *event)
{
    const keyed_t *keyed = look_up(run->keys, event->numbers[0]);

    if (keyed && keyed->type == XP_EVENT_ERROR) {
        XP_AT(run->trace->errors, keyed->index, xp_trace_error_t)->count =
            event->numbers[1] < INT32_MAX ? (uint32_t)event->numbers[1] : INT32_MAX;
    }
}

/* @return NULL if the key is not that of a call */
static xp_trace_call_t *find_call(const run_t *run, uint64_t key)
{
    const keyed_t *keyed = look_up(run->keys, key);

    return keyed && keyed->type == XP_EVENT_CALL
               ? XP_AT(run->trace->calls, keyed->index, xp_trace_call_t)
               : NULL;
}

static void read_call(run_t *run, const xp_record_event_t *event)
{
    bool is_sum = event->numbers[4] != 0;
    apr_array_header_t *list = is_sum ? run->sums : run->trace->calls;
    xp_trace_call_t *known = find_call(run, event->numbers[0]);

    if (known) {
        known->subject = event->strings[0];
        known->system = event->strings[1];
        known->operation = event->strings[2];
        known->detail = event->strings[3];
        return;
    }
    APR_ARRAY_PUSH(list, xp_trace_call_t) = (xp_trace_call_t){
        .kind = xp_call_kind_of(event->numbers[2]),
        .subject = event->strings[0],
        .system = event->strings[1],
        .operation = event->strings[2],
        .detail = event->strings[3],
        .error = "",
        .start_us = xp_decode_time(run->decoder, event->numbers[1]),
        .stack = current_stack(run),
        .prepared = event->numbers[3] != 0,
        .unfinished = !is_sum,
    };
    define_key(run, event->numbers[0], is_sum ? XP_EVENT_SUM : XP_EVENT_CALL, list);
}

static uint32_t decode_count(uint64_t count)
{
    return count < INT32_MAX ? (uint32_t)count : INT32_MAX;
}

static void read_sum(run_t *run, const xp_record_event_t *event)
{
    const keyed_t *keyed = look_up(run->keys, event->numbers[0]);

    if (keyed && keyed->type == XP_EVENT_SUM) {
        xp_trace_call_t *sum = XP_AT(run->sums, keyed->index, xp_trace_call_t);

        sum->summed = decode_count(event->numbers[1]);
        sum->duration_us = xp_decode_duration(event->numbers[2]);
        sum->failures = decode_count(event->numbers[3]);
        sum->repeats = decode_count(event->numbers[4]);
        sum->hits = decode_count(event->numbers[5]);
        sum->misses = decode_count(event->numbers[6]);
    }
}

/* A sum is empty if its only call turned out slow, and was listed on its own. */
static void add_sums(run_t *run)
{
    for (int i = 0; i < run->sums->nelts; i++) {
        const xp_trace_call_t *sum = XP_AT(run->sums, i, xp_trace_call_t);

        if (sum->summed > 0) {
            APR_ARRAY_PUSH(run->trace->calls, xp_trace_call_t) = *sum;
        }
    }
}

static void read_compared(run_t *run, const xp_record_event_t *event)
{
    const keyed_t *keyed = look_up(run->keys, event->numbers[0]);
    xp_trace_call_t *call = keyed && keyed->type == XP_EVENT_SUM
                                ? XP_AT(run->sums, keyed->index, xp_trace_call_t)
                                : find_call(run, event->numbers[0]);

    if (call) {
        call->compared = true;
        call->repeats = event->numbers[1] != 0;
    }
}

static void read_end(run_t *run, const xp_record_event_t *event)
{
    xp_trace_call_t *call = find_call(run, event->numbers[0]);

    if (!call) {
        return;
    }
    call->duration_us = xp_decode_duration(event->numbers[1]);
    call->status = xp_decode_status(event->numbers[2]);
    call->hits = decode_count(event->numbers[4]);
    call->misses = decode_count(event->numbers[5]);
    call->error = event->strings[0];
    call->unfinished = false;
    if (event->numbers[3] != 0) {
        call->start_us = xp_decode_time(run->decoder, event->numbers[3]);
    }
}

static void read_span_id(run_t *run, const xp_record_event_t *event)
{
    xp_trace_call_t *call = find_call(run, event->numbers[0]);

    if (call) {
        call->span_id = event->numbers[1] & INT64_MAX;
        run->trace->traceparent = event->strings[0];
    }
}

static void read_call_total(run_t *run, const xp_record_event_t *event)
{
    xp_call_total_t *total = &run->trace->totals[xp_call_kind_of(event->numbers[0])];

    total->count += xp_clamp((int64_t)xp_decode_amount(event->numbers[1]), XP_TRACE_MAX);
    total->time_us += xp_decode_duration(event->numbers[2]);
}

static void (*const readers[XP_EVENT_TYPE_COUNT])(run_t *, const xp_record_event_t *) = {
    [XP_EVENT_JOB] = read_job,
    [XP_EVENT_JOB_END] = read_job_end,
    [XP_EVENT_JOB_PROBLEM] = read_job_problem,
    [XP_EVENT_PAIR] = read_pair,
    [XP_EVENT_FINAL_PAIRS] = read_final_pairs,
    [XP_EVENT_CUT] = read_cut,
    [XP_EVENT_RUN] = read_run,
    [XP_EVENT_RUN_END] = read_run_end,
    [XP_EVENT_ERROR_TOTAL] = read_error_total,
    [XP_EVENT_TARGET] = read_target,
    [XP_EVENT_ENDPOINT] = read_endpoint,
    [XP_EVENT_ROUTE] = read_route,
    [XP_EVENT_USER] = read_user,
    [XP_EVENT_LINK] = read_link,
    [XP_EVENT_ANNOTATION] = read_annotation,
    [XP_EVENT_FILE] = read_file,
    [XP_EVENT_FUNCTION] = read_function,
    [XP_EVENT_FRAME] = read_frame,
    [XP_EVENT_RETURN] = read_return,
    [XP_EVENT_SAMPLE] = read_sample,
    [XP_EVENT_GROWTH] = read_growth,
    [XP_EVENT_THROW] = read_throw,
    [XP_EVENT_ERROR] = read_error,
    [XP_EVENT_REPEATS] = read_repeats,
    [XP_EVENT_CALL] = read_call,
    [XP_EVENT_CALL_TOTAL] = read_call_total,
    [XP_EVENT_COMPARED] = read_compared,
    [XP_EVENT_SUM] = read_sum,
    [XP_EVENT_END] = read_end,
    [XP_EVENT_SPAN_ID] = read_span_id,
};

/* A call that never ended lasted to the end of the run. */
static void close_calls(run_t *run)
{
    for (int key = 0; key < run->keys->nelts; key++) {
        xp_trace_call_t *call = find_call(run, (uint64_t)key);

        if (call && call->unfinished && run->end_us > call->start_us) {
            call->duration_us = run->end_us - call->start_us;
        }
    }
}

/* A run without an end stood at its last stack from its last sample on. */
static void end_unfinished_run(run_t *run, int64_t start_us, uint16_t flags)
{
    xp_journal_decoder_t *decoder = run->decoder;
    const apr_array_header_t *samples = run->trace->samples;
    int64_t seen_us = start_us;
    bool died = flags & XP_CHUNK_DIED;
    bool is_alive = flags & XP_CHUNK_LIVE;

    if (samples->nelts > 0) {
        const xp_trace_sample_t *last = XP_AT(samples, samples->nelts - 1, xp_trace_sample_t);
        int64_t last_end = last->start_us + last->duration_us;
        seen_us = last_end > seen_us ? last_end : seen_us;
    }
    run->end_us = decoder->now_us;
    if (decoder->responded && run->trace->response_us >= seen_us && !is_alive) {
        run->end_us = run->trace->response_us;
    }
    run->end_us = run->end_us > seen_us ? run->end_us : seen_us;
    if (died) {
        add_sample(run, current_stack(run), seen_us, run->end_us - seen_us);
    }
    run->trace->partial = true;
    decoder->result.in_php = true;
    decoder->result.stack = current_stack(run);
}

/* From the start of the handler that sent the request on, until a worker took it. */
static void add_fpm_wait(xp_trace_t *trace, int64_t start_us)
{
    for (int i = trace->phases->nelts - 1; i >= 0; i--) {
        xp_trace_phase_t phase = *XP_AT(trace->phases, i, xp_trace_phase_t);

        if (strcmp(phase.name, XP_PHASE_HANDLER) == 0 && phase.start_us <= start_us) {
            xp_trace_add_phase(trace, XP_PHASE_FPM_WAIT, phase.start_us, start_us - phase.start_us);
            return;
        }
    }
}

static uint16_t last_flags(const xp_chunk_t *chunk)
{
    while (chunk->next && chunk->next->header.run == chunk->header.run) {
        chunk = chunk->next;
    }
    return chunk->header.flags;
}

void xp_decode_php_run(xp_journal_decoder_t *decoder, const xp_chunk_t *first)
{
    xp_trace_t *trace = decoder->trace;
    xp_run_reader_t reader = {.chunk = first, .run = first->header.run};
    int64_t start_us = xp_decode_time(decoder, first->header.start_us);
    xp_record_event_t event;
    run_t run = {
        .decoder = decoder,
        .trace = trace,
        .files = apr_array_make(trace->pool, 0, sizeof(const char *)),
        .functions = apr_array_make(trace->pool, 0, sizeof(function_t)),
        .keys = apr_array_make(trace->pool, 0, sizeof(keyed_t)),
        .sums = apr_array_make(trace->pool, 0, sizeof(xp_trace_call_t)),
        .end_us = -1,
    };

    for (int list = XP_PAIRS_GET; list <= XP_PAIRS_SERVER; list++) {
        run.httpd_pairs[list] = xp_decode_pair_list(trace, (uint64_t)list)->nelts;
    }
    while (xp_run_read(&event, &reader, decoder)) {
        if (event.type < XP_EVENT_TYPE_COUNT && readers[event.type]) {
            readers[event.type](&run, &event);
        }
    }
    if (run.end_us < 0) {
        end_unfinished_run(&run, start_us, last_flags(first));
    }
    run.end_us = run.end_us > start_us ? run.end_us : start_us;
    close_calls(&run);
    add_sums(&run);
    if (decoder->wants_request_data) {
        decoder->wants_request_data = false;
        trace->pid = first->header.pid;
        /* A later run may be a subrequest, which waits for more than a worker. */
        if (run.is_fpm) {
            add_fpm_wait(trace, start_us);
        }
    }
    xp_trace_add_phase(trace, XP_PHASE_PHP, start_us, run.end_us - start_us);
    trace->duration_us = run.end_us > trace->duration_us ? run.end_us : trace->duration_us;
}
