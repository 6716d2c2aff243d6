/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/capture.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/base/clock.h"

#define TRACE_ID_LENGTH 32

/* A writer that has not finished this long after the latest claim has died. */
#define WRITER_PATIENCE_NS (3 * XP_NS_PER_SECOND)

typedef struct {
    _Atomic uint32_t capture_id; /* Written last. */
    uint32_t pid;
    uint32_t thread;
    uint32_t arguments_length;
    uint64_t duration_ns;
    int64_t time_us;
    char trace_id[TRACE_ID_LENGTH];
    char text[]; /* The arguments, a NUL, and the result. */
} item_t;

typedef struct {
    uint32_t id;
    uint16_t left;
    uint16_t taken;
} cursor_t;

static cursor_t unpack(uint64_t word)
{
    return (cursor_t){(uint32_t)(word >> 32), (uint16_t)(word >> 16), (uint16_t)word};
}

static uint64_t pack(cursor_t cursor)
{
    return (uint64_t)cursor.id << 32 | (uint64_t)cursor.left << 16 | cursor.taken;
}

static uint32_t checked_limit(const xp_capture_t *capture)
{
    uint32_t limit = capture->limit;

    return limit >= 1 && limit <= XP_CAPTURE_MAX_LIMIT ? limit : XP_CAPTURE_MAX_LIMIT;
}

static size_t text_size(uint32_t limit)
{
    size_t size = (sizeof((xp_capture_t *)0)->items / limit & ~(size_t)7) - sizeof(item_t);

    return size < XP_CAPTURE_MAX_TEXT ? size : XP_CAPTURE_MAX_TEXT;
}

static item_t *item_at(const xp_capture_t *capture, uint32_t limit, uint32_t index)
{
    return (item_t *)(capture->items + index * (sizeof(item_t) + text_size(limit)));
}

size_t xp_capture_text_size(const xp_capture_t *capture)
{
    return text_size(checked_limit(capture));
}

bool xp_capture_stop(xp_capture_t *capture)
{
    return unpack(atomic_fetch_and(&capture->cursor, ~pack((cursor_t){.left = UINT16_MAX}))).id !=
           0;
}

void xp_capture_start(xp_capture_t *capture, uint32_t id, uint64_t threshold_ns, uint32_t limit)
{
    /* Publish the new, empty capture first, so that no reader pairs old calls with new settings. */
    cursor_t before = unpack(atomic_exchange(&capture->cursor, pack((cursor_t){.id = id})));

    capture->earlier_items += before.taken;
    capture->threshold_ns = threshold_ns;
    capture->limit = limit;
    memset(capture->items, 0, sizeof capture->items);
    capture->cursor = pack((cursor_t){.id = id, .left = (uint16_t)limit});
}

bool xp_capture_wants(const xp_capture_t *capture, uint32_t id, uint64_t duration_ns)
{
    return xp_capture_running(capture) == id && duration_ns > capture->threshold_ns;
}

/** @return the index of the place claimed, or -1 */
static int claim(xp_capture_t *capture, uint32_t id)
{
    uint64_t word = capture->cursor;
    cursor_t cursor;

    capture->last_claim_ns = xp_clock_now();
    do {
        cursor = unpack(word);
        if (cursor.id != id || cursor.left == 0) {
            return -1;
        }
    } while (!atomic_compare_exchange_weak(
        &capture->cursor, &word, pack((cursor_t){id, cursor.left - 1, cursor.taken + 1})));
    return cursor.taken;
}

void xp_capture_add(xp_capture_t *capture, uint32_t id, const xp_captured_call_t *call)
{
    uint32_t limit = checked_limit(capture);
    size_t size = text_size(limit);
    size_t arguments_length = strnlen(call->arguments, size - 2);
    int index = claim(capture, id);

    if (index < 0 || (uint32_t)index >= limit) {
        return;
    }
    item_t *item = item_at(capture, limit, (uint32_t)index);
    item->pid = call->pid;
    item->thread = call->thread;
    item->duration_ns = call->duration_ns;
    item->time_us = call->time_us;
    item->arguments_length = (uint32_t)arguments_length;
    if (call->trace_id) {
        memcpy(item->trace_id, call->trace_id, strnlen(call->trace_id, TRACE_ID_LENGTH));
    }
    apr_cpystrn(item->text, call->arguments, arguments_length + 1);
    apr_cpystrn(item->text + arguments_length + 1, call->result, size - arguments_length - 1);
    item->capture_id = id;
}

static xp_captured_call_t read_item(const item_t *item, size_t size, apr_pool_t *pool)
{
    size_t split = item->arguments_length;

    split = split < size ? split : size - 1;
    return (xp_captured_call_t){
        .pid = item->pid,
        .thread = item->thread,
        .duration_ns = item->duration_ns,
        .time_us = item->time_us,
        .trace_id = item->trace_id[0] ? apr_pstrndup(pool, item->trace_id, TRACE_ID_LENGTH) : NULL,
        .arguments = apr_pstrndup(pool, item->text, split),
        .result = apr_pstrndup(pool, item->text + split + 1, size - split - 1),
    };
}

void xp_capture_read(xp_capture_view_t *view, const xp_capture_t *capture, int64_t offset,
                     apr_pool_t *pool)
{
    cursor_t cursor = unpack(capture->cursor);
    uint32_t limit = checked_limit(capture);
    uint32_t first_id = capture->earlier_items + 1;
    uint64_t last_claim = capture->last_claim_ns;

    *view = (xp_capture_view_t){cursor.id, capture->threshold_ns, limit, cursor.left > 0,
                                apr_array_make(pool, 16, sizeof(xp_captured_call_t))};
    for (uint32_t index = 0; index < cursor.taken && index < limit; index++) {
        const item_t *item = item_at(capture, limit, index);

        if ((int64_t)first_id + index <= offset) {
            continue;
        }
        if (item->capture_id == cursor.id) {
            xp_captured_call_t *call = apr_array_push(view->calls);

            *call = read_item(item, text_size(limit), pool);
            call->id = first_id + index;
        } else if (xp_clock_now() - last_claim < WRITER_PATIENCE_NS) {
            /* Later items would move the client's offset past this one. */
            view->has_more = true;
            break;
        }
    }
}
