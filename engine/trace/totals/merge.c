/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/totals/merge.h"

#include <stdlib.h>

#include <apr_strings.h>

#include "engine/base/clock.h"
#include "engine/trace/analysis/digest.h"
#include "engine/trace/analysis/hooks.h"
#include "engine/trace/paths.h"

#define ESTIMATE "An estimate: "
#define WEIGHTED_NOTE ESTIMATE "some traces stand for several requests, and were scaled up."

xp_profile_t *xp_merge_create(apr_pool_t *pool)
{
    return xp_profile_create("wall", XP_UNIT_NANOSECONDS, pool);
}

/* Only the stacks that were sampled belong in a profile, not those of queries or errors. */
static const bool *sampled_stacks(const xp_trace_t *trace)
{
    bool *is_sampled = apr_pcalloc(trace->pool, (size_t)trace->nodes->nelts * sizeof(bool));

    for (int i = 0; i < trace->samples->nelts; i++) {
        for (xp_stack_t stack = XP_AT(trace->samples, i, xp_trace_sample_t)->stack;
             stack != XP_STACK_NONE && !is_sampled[stack];
             stack = xp_trace_stack_parent(trace, stack)) {
            is_sampled[stack] = true;
        }
    }
    return is_sampled;
}

static bool is_marker(const char *name)
{
    return name[0] == '[' || xp_is_hook_or_template(name);
}

static xp_frame_id_t intern(xp_profile_t *profile, const xp_trace_frame_t *frame, const char *file)
{
    xp_frame_kind_t kind = frame->file[0] != '\0'   ? XP_FRAME_PHP
                           : is_marker(frame->name) ? XP_FRAME_MARKER
                                                    : XP_FRAME_BUILTIN;

    return xp_profile_intern(profile, &(xp_profile_frame_t){frame->name, file, frame->line, kind});
}

/* The profile's node for each of the trace's sampled stacks. */
static const xp_node_id_t *graft(xp_profile_t *profile, const xp_trace_t *trace,
                                 bool has_stable_paths)
{
    const bool *is_sampled = sampled_stacks(trace);
    xp_node_id_t *nodes = apr_pcalloc(trace->pool, (size_t)trace->nodes->nelts * sizeof *nodes);
    uint64_t *frames = apr_pcalloc(trace->pool, (size_t)trace->frames->nelts * sizeof *frames);

    for (int stack = 1; stack < trace->nodes->nelts; stack++) {
        const xp_trace_node_t *node = XP_AT(trace->nodes, stack, xp_trace_node_t);

        if (!is_sampled[stack]) {
            continue;
        }
        if (frames[node->frame] == 0) {
            const xp_trace_frame_t *frame = xp_trace_stack_frame(trace, stack);
            const char *file = has_stable_paths ? xp_stable_paths(trace, frame->file) : frame->file;

            frames[node->frame] = 1 + (uint64_t)intern(profile, frame, file);
        }
        nodes[stack] = xp_profile_child(profile, nodes[node->parent],
                                        (xp_frame_id_t)(frames[node->frame] - 1));
    }
    return nodes;
}

static int64_t periods_of(const xp_trace_sample_t *sample, const xp_trace_t *trace)
{
    int64_t interval_us = trace->sample_interval_us;
    int64_t periods = interval_us > 0 ? (sample->duration_us + interval_us / 2) / interval_us : 1;

    return periods > 0 ? periods : 1;
}

static void count_request(xp_profile_t *profile, const xp_trace_t *trace, int64_t weight)
{
    xp_profile_info_t *info = xp_profile_describe(profile);

    if (trace->sapi[0] != '\0') {
        info->requests += (uint64_t)weight;
        info->duration_ns += (uint64_t)xp_weigh(trace->duration_us, weight) * XP_NS_PER_US;
        info->interval = (uint64_t)trace->sample_interval_us * XP_NS_PER_US;
        info->start =
            info->start == 0 || trace->start_us < info->start ? trace->start_us : info->start;
    }
    if (trace->sampling_problem[0] != '\0') {
        xp_profile_note(profile, trace->sampling_problem, 0);
    }
}

xp_profile_t *xp_merge_timeline(const xp_trace_t *trace, apr_pool_t *pool)
{
    xp_profile_t *profile = xp_merge_create(pool);
    const xp_node_id_t *nodes = graft(profile, trace, false);

    count_request(profile, trace, 1);
    for (int i = 0; i < trace->samples->nelts; i++) {
        const xp_trace_sample_t *sample = XP_AT(trace->samples, i, xp_trace_sample_t);

        xp_profile_add_at(profile, nodes[sample->stack], (uint64_t)periods_of(sample, trace),
                          (uint64_t)sample->duration_us * XP_NS_PER_US,
                          (uint64_t)sample->start_us * XP_NS_PER_US);
    }
    if (trace->sapi[0] == '\0') {
        xp_profile_note(profile, "The PHP probe did not see this request, so it has no samples.",
                        0);
    }
    return profile;
}

void xp_merge_trace(xp_profile_t *merged, const xp_trace_t *trace, int64_t traces)
{
    const xp_node_id_t *nodes = graft(merged, trace, true);
    int64_t weight = xp_weigh(trace->weight, traces);

    if (trace->weight > 1) {
        xp_profile_note(merged, WEIGHTED_NOTE, 0);
    }
    count_request(merged, trace, weight);
    for (int i = 0; i < trace->samples->nelts; i++) {
        const xp_trace_sample_t *sample = XP_AT(trace->samples, i, xp_trace_sample_t);

        xp_profile_add(merged, nodes[sample->stack],
                       (uint64_t)xp_weigh(periods_of(sample, trace), weight),
                       (uint64_t)xp_weigh(sample->duration_us, weight) * XP_NS_PER_US);
    }
}

void xp_merge_note_sample(xp_profile_t *merged, int64_t read, int64_t total, apr_pool_t *scratch)
{
    if (read < total) {
        xp_profile_note(merged,
                        apr_psprintf(scratch,
                                     ESTIMATE "%" APR_INT64_T_FMT " of %" APR_INT64_T_FMT
                                              " traces were read, and scaled up.",
                                     read, total),
                        0);
    }
}

void xp_merge_note_gaps(xp_profile_t *merged, bool is_thinned, bool is_incomplete)
{
    if (is_thinned) {
        xp_profile_note(merged, WEIGHTED_NOTE, 0);
    }
    if (is_incomplete) {
        xp_profile_note(merged, "Incomplete: some traces of this window were lost.", 0);
    }
}

static int heaviest_first(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;

    return (a < b) - (a > b);
}

/* Which nodes to keep; NULL for all. A parent weighs at least as much as its child, so stays too.
 */
static const bool *heavy_nodes(const xp_profile_node_t *nodes, size_t count, size_t max_nodes,
                               apr_pool_t *pool)
{
    if (count <= max_nodes) {
        return NULL;
    }
    uint64_t *totals = apr_pcalloc(pool, 2 * count * sizeof *totals);
    uint64_t *ranked = totals + count;
    bool *is_heavy = apr_palloc(pool, count * sizeof *is_heavy);

    for (size_t i = count - 1; i > 0; i--) {
        totals[i] += nodes[i].self.value;
        totals[nodes[i].parent] += totals[i];
        ranked[i] = totals[i];
    }
    qsort(ranked, count, sizeof *ranked, heaviest_first);
    for (size_t i = 0; i < count; i++) {
        is_heavy[i] = i == XP_NODE_ROOT || totals[i] > ranked[max_nodes];
    }
    return is_heavy;
}

static void merge_description(xp_profile_t *merged, const xp_profile_t *other)
{
    xp_profile_info_t *info = xp_profile_describe(merged);
    const xp_profile_info_t *more = xp_profile_info(other);
    size_t count;
    const xp_profile_note_t *notes = xp_profile_notes(&count, other);

    if (more->requests > 0) {
        info->requests += more->requests;
        info->duration_ns += more->duration_ns;
        info->interval = more->interval;
        info->start = info->start == 0 || more->start < info->start ? more->start : info->start;
    }
    for (size_t i = 0; i < count; i++) {
        xp_profile_note(merged, notes[i].text, notes[i].samples);
    }
}

void xp_merge_profile(xp_profile_t *merged, const xp_profile_t *other, size_t max_nodes,
                      apr_pool_t *scratch)
{
    static const xp_profile_frame_t truncated = {"[truncated]", "", 0, XP_FRAME_MARKER};
    size_t frame_count;
    size_t count;
    const xp_profile_frame_t *frames = xp_profile_frames(&frame_count, other);
    const xp_profile_node_t *nodes = xp_profile_nodes(&count, other);
    const bool *is_heavy = heavy_nodes(nodes, count, max_nodes, scratch);
    uint64_t *frame_ids = apr_pcalloc(scratch, frame_count * sizeof *frame_ids);
    xp_node_id_t *node_ids = apr_pcalloc(scratch, count * sizeof *node_ids);

    merge_description(merged, other);
    for (size_t i = 1; i < count; i++) {
        xp_node_id_t parent = node_ids[nodes[i].parent];
        uint64_t *frame_id = &frame_ids[nodes[i].frame];

        if (is_heavy == NULL || is_heavy[i]) {
            if (*frame_id == 0) {
                *frame_id = 1 + (uint64_t)xp_profile_intern(merged, &frames[nodes[i].frame]);
            }
            node_ids[i] = xp_profile_child(merged, parent, (xp_frame_id_t)(*frame_id - 1));
        } else if (is_heavy[nodes[i].parent]) {
            node_ids[i] = xp_profile_child(merged, parent, xp_profile_intern(merged, &truncated));
        } else {
            node_ids[i] = parent;
        }
        if (!xp_weight_is_zero(nodes[i].self)) {
            xp_profile_add(merged, node_ids[i], nodes[i].self.samples, nodes[i].self.value);
        }
    }
}
