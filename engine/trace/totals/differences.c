/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/totals/differences.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/clock.h"
#include "engine/base/hash.h"
#include "engine/base/idmap.h"
#include "engine/trace/analysis/attribution.h"

/* The time of one function, or of one of its lines in one callee. Times are for each request. */
typedef struct {
    xp_code_location_t cause;
    const char *spent_in;
    double before_us;
    double after_us;
} sum_t;

typedef struct {
    apr_array_header_t *sums; /* sum_t */
    xp_idmap_t numbers;       /* From a key to its sum's index plus 1. */
} sums_t;

static sums_t make_sums(apr_pool_t *pool)
{
    sums_t sums = {.sums = apr_array_make(pool, 64, sizeof(sum_t))};

    xp_idmap_init(&sums.numbers, pool);
    return sums;
}

static sum_t *add_to(sums_t *sums, uint64_t key, const sum_t *part)
{
    uint64_t *number = xp_idmap_slot(&sums->numbers, key);

    if (*number == 0) {
        APR_ARRAY_PUSH(sums->sums, sum_t) = (sum_t){part->cause, part->spent_in, 0, 0};
        *number = (uint64_t)sums->sums->nelts;
    }
    sum_t *sum = XP_AT(sums->sums, *number - 1, sum_t);
    sum->before_us += part->before_us;
    sum->after_us += part->after_us;
    return sum;
}

/* The line is left out, since an update moves the lines of a function that it does not change. */
static uint64_t function_key(const xp_code_location_t *cause)
{
    return xp_hash_text(cause->function, xp_hash_text(cause->file, 0));
}

/* Attribution reads traces, so copy the profile's stacks into one. @return each node's stack */
static const xp_stack_t *copy_stacks(xp_trace_t *trace, const xp_profile_t *profile)
{
    size_t frame_count;
    size_t count;
    const xp_profile_frame_t *frames = xp_profile_frames(&frame_count, profile);
    const xp_profile_node_t *nodes = xp_profile_nodes(&count, profile);
    uint32_t *copies = apr_palloc(trace->pool, frame_count * sizeof *copies);
    xp_stack_t *stacks = apr_pcalloc(trace->pool, count * sizeof *stacks);

    for (size_t i = 0; i < frame_count; i++) {
        copies[i] = xp_trace_frame(trace, frames[i].name, frames[i].file, frames[i].line);
    }
    for (size_t i = 1; i < count; i++) {
        stacks[i] = xp_trace_stack(trace, stacks[nodes[i].parent], copies[nodes[i].frame]);
        if (trace->script[0] == '\0') {
            trace->script = frames[nodes[i].frame].file;
        }
    }
    return stacks;
}

static apr_array_header_t *sum_by_line(const xp_profile_t *profile, apr_pool_t *pool)
{
    const xp_profile_info_t *info = xp_profile_info(profile);
    xp_trace_t *trace = xp_trace_create(pool);
    const xp_stack_t *stacks = copy_stacks(trace, profile);
    const xp_attribution_t *attribution = xp_attribution_create(trace);
    sums_t lines = make_sums(pool);
    size_t count;
    const xp_profile_node_t *nodes = xp_profile_nodes(&count, profile);

    for (size_t i = 1; i < count; i++) {
        if (nodes[i].self.value == 0 && nodes[i].base.value == 0) {
            continue;
        }
        sum_t part = {xp_attribution_location(attribution, stacks[i]),
                      xp_trace_stack_frame(trace, stacks[i])->name,
                      (double)nodes[i].base.value / XP_NS_PER_US /
                          fmax((double)info->base_requests, 1),
                      (double)nodes[i].self.value / XP_NS_PER_US / (double)info->requests};

        if (part.cause.function[0] == '\0') {
            part.cause.function = part.spent_in;
        }
        add_to(&lines,
               xp_hash_text(part.spent_in, function_key(&part.cause) + (uint64_t)part.cause.line),
               &part);
    }
    return lines.sums;
}

static double change_of(const sum_t *sum)
{
    return sum->after_us - sum->before_us;
}

static int largest_change_first(const void *left, const void *right)
{
    double a = fabs(change_of(left));
    double b = fabs(change_of(right));

    return (a < b) - (a > b);
}

/*
 * Give each function its line that changed most in the function's own direction. A line that only
 * moved looks like one that vanished and one that appeared, so the callee is chosen first, by its
 * change over all lines.
 */
static void name_lines(sums_t *functions, apr_array_header_t *lines, apr_pool_t *pool)
{
    sums_t callees = make_sums(pool);
    struct best_t {
        double callee_us;
        double line_us;
    } *best = apr_pcalloc(pool, (size_t)functions->sums->nelts * sizeof *best);

    for (int i = 0; i < lines->nelts; i++) {
        const sum_t *line = XP_AT(lines, i, sum_t);

        add_to(&callees, xp_hash_text(line->spent_in, function_key(&line->cause)), line);
    }
    for (int i = 0; i < lines->nelts; i++) {
        const sum_t *line = XP_AT(lines, i, sum_t);
        uint64_t key = function_key(&line->cause);
        size_t index = xp_idmap_get(&functions->numbers, key) - 1;
        sum_t *function = XP_AT(functions->sums, index, sum_t);
        const sum_t *callee =
            XP_AT(callees.sums,
                  xp_idmap_get(&callees.numbers, xp_hash_text(line->spent_in, key)) - 1, sum_t);
        double sign = change_of(function) < 0 ? -1 : 1;
        struct best_t rank = {sign * change_of(callee), sign * change_of(line)};

        if (rank.callee_us > best[index].callee_us ||
            (rank.callee_us == best[index].callee_us && rank.line_us > best[index].line_us)) {
            best[index] = rank;
            function->cause = line->cause;
            function->spent_in = line->spent_in;
        }
    }
}

apr_array_header_t *xp_differences_find(const xp_profile_t *compared, apr_pool_t *pool)
{
    const xp_profile_info_t *info = xp_profile_info(compared);
    apr_array_header_t *differences = apr_array_make(pool, 64, sizeof(xp_difference_t));
    sums_t functions = make_sums(pool);

    if (info->requests == 0 || (info->compared && info->base_requests == 0)) {
        return differences;
    }
    apr_array_header_t *lines = sum_by_line(compared, pool);
    for (int i = 0; i < lines->nelts; i++) {
        const sum_t *line = XP_AT(lines, i, sum_t);

        add_to(&functions, function_key(&line->cause), line);
    }
    name_lines(&functions, lines, pool);
    qsort(functions.sums->elts, (size_t)functions.sums->nelts, sizeof(sum_t), largest_change_first);
    for (int i = 0; i < functions.sums->nelts; i++) {
        const sum_t *sum = XP_AT(functions.sums, i, sum_t);
        xp_difference_t difference = {sum->cause, sum->spent_in, llround(sum->before_us),
                                      llround(sum->after_us)};

        if (difference.before_us != difference.after_us) {
            APR_ARRAY_PUSH(differences, xp_difference_t) = difference;
        }
    }
    return differences;
}

json_t *xp_json_difference(const xp_difference_t *difference)
{
    return xp_json_add_location(
        json_pack("{so so so}", "spent_in", xp_json_text(difference->spent_in), "before_ms",
                  xp_json_ms(difference->before_us), "after_ms", xp_json_ms(difference->after_us)),
        &difference->cause);
}
