/* SPDX-License-Identifier: Apache-2.0 */
/* The text formats, in async-profiler's shapes: summary, traces, flat and collapsed. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/profile/writers.h"

/* One stack of traces, or one function of flat. */
typedef struct {
    uint32_t id;
    xp_weight_t weight;
    xp_weight_t base;
    double rank;
} row_t;

static double percent(uint64_t part, uint64_t whole)
{
    return whole > 0 ? 100.0 * (double)part / (double)whole : 0;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static const xp_profile_frame_t **make_path(apr_pool_t *pool)
{
    return apr_palloc(pool, XP_PROFILE_MAX_DEPTH * sizeof(const xp_profile_frame_t *));
}

static void write_name(xp_buffer_t *out, const xp_profile_frame_t *frame)
{
    xp_buffer_text(out, frame->name);
    if (frame->kind == XP_FRAME_KERNEL) {
        xp_buffer_text(out, "_[k]");
    }
}

static void write_count(xp_buffer_t *out, const char *label, uint64_t count)
{
    xp_buffer_printf(out, "%-20s: %" PRIu64 "\n", label, count);
}

static void write_share(xp_buffer_t *out, const char *label, uint64_t count, uint64_t whole)
{
    xp_buffer_printf(out, "%-20s: %" PRIu64 " (%.2f%%)\n", label, count, percent(count, whole));
}

void xp_write_summary(const xp_writer_t *writer)
{
    xp_buffer_t *out = writer->out;
    const xp_profile_info_t *info = xp_profile_info(writer->profile);
    uint64_t samples = xp_profile_total(writer->profile).samples;
    size_t note_count;
    const xp_profile_note_t *notes = xp_profile_notes(&note_count, writer->profile);

    xp_buffer_text(out, "--- Execution profile ---\n");
    write_count(out, "Total samples", samples);
    if (info->dropped > 0) {
        write_share(out, "Dropped samples", info->dropped, samples + info->dropped);
    }
    if (info->requests > 0) {
        write_count(out, "Requests", info->requests);
    }
    if (info->compared) {
        write_count(out, "Baseline samples", xp_profile_base_total(writer->profile).samples);
        write_count(out, "Baseline requests", info->base_requests);
    }
    for (size_t i = 0; i < note_count; i++) {
        if (notes[i].samples > 0) {
            write_share(out, notes[i].text, notes[i].samples, samples);
        } else {
            xp_buffer_printf(out, "Note: %s\n", notes[i].text);
        }
    }
    xp_buffer_char(out, '\n');
}

/* A comparison's values are per request, where the number of requests is known. */
static double per_request(uint64_t value, uint64_t requests)
{
    return (double)value / (double)(requests > 0 ? requests : 1);
}

static int compare_rows(const void *first, const void *second)
{
    const row_t *a = first;
    const row_t *b = second;

    if (a->rank != b->rank) {
        return a->rank < b->rank ? 1 : -1;
    }
    return (a->id > b->id) - (a->id < b->id);
}

/* Drop empty rows and put the heaviest first or, in a comparison, those that grew most. */
static size_t rank_rows(row_t *rows, size_t count, const xp_profile_info_t *info)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        row_t row = rows[i];

        if (xp_weight_is_zero(row.weight) && xp_weight_is_zero(row.base)) {
            continue;
        }
        row.id = (uint32_t)i;
        row.rank = per_request(row.weight.value, info->requests) -
                   per_request(row.base.value, info->base_requests);
        rows[kept++] = row;
    }
    qsort(rows, kept, sizeof *rows, compare_rows);
    return kept;
}

static void write_trace_heading(const xp_writer_t *writer, const row_t *row)
{
    const xp_profile_info_t *info = xp_profile_info(writer->profile);
    const char *unit = xp_unit_name(info->unit);

    if (info->compared) {
        xp_buffer_printf(writer->out, "--- %+.0f %s per request, from %.0f to %.0f\n", row->rank,
                         unit, per_request(row->base.value, info->base_requests),
                         per_request(row->weight.value, info->requests));
        return;
    }
    xp_buffer_printf(writer->out, "--- %" PRIu64 " %s (%.2f%%), %" PRIu64 " sample%s\n",
                     row->weight.value, unit,
                     percent(row->weight.value, xp_profile_total(writer->profile).value),
                     row->weight.samples, plural(row->weight.samples));
}

void xp_write_traces(const xp_writer_t *writer)
{
    size_t count;
    const xp_profile_node_t *nodes = xp_profile_nodes(&count, writer->profile);
    const xp_profile_frame_t **path = make_path(writer->pool);
    row_t *rows = apr_palloc(writer->pool, count * sizeof *rows);

    for (size_t i = 0; i < count; i++) {
        rows[i] = (row_t){.weight = nodes[i].self, .base = nodes[i].base};
    }
    count = rank_rows(rows, count, xp_profile_info(writer->profile));

    xp_write_summary(writer);
    for (size_t i = 0; i < count && !writer->out->failed; i++) {
        size_t depth = xp_profile_path(path, writer->profile, rows[i].id);

        write_trace_heading(writer, &rows[i]);
        for (size_t index = 0; index < depth; index++) {
            xp_buffer_text(writer->out, index < 10 ? "  [ " : "  [");
            xp_buffer_decimal(writer->out, index);
            xp_buffer_text(writer->out, "] ");
            write_name(writer->out, path[depth - 1 - index]);
            xp_buffer_char(writer->out, '\n');
        }
        xp_buffer_char(writer->out, '\n');
    }
}

static void write_flat_heading(xp_buffer_t *out, const xp_profile_info_t *info)
{
    if (info->compared) {
        xp_buffer_printf(out,
                         "%12s  %12s  %12s  top (%s per request)\n"
                         "  ----------    ----------    ----------  ---\n",
                         "change", "baseline", "now", xp_unit_name(info->unit));
    } else {
        xp_buffer_printf(out, "%12s  percent  samples  top\n  ----------  -------  -------  ---\n",
                         xp_unit_name(info->unit));
    }
}

static void write_flat_numbers(const xp_writer_t *writer, const row_t *row)
{
    const xp_profile_info_t *info = xp_profile_info(writer->profile);

    if (info->compared) {
        xp_buffer_printf(writer->out, "%+12.0f  %12.0f  %12.0f  ", row->rank,
                         per_request(row->base.value, info->base_requests),
                         per_request(row->weight.value, info->requests));
    } else {
        xp_buffer_printf(writer->out, "%12" PRIu64 "  %6.2f%%  %7" PRIu64 "  ", row->weight.value,
                         percent(row->weight.value, xp_profile_total(writer->profile).value),
                         row->weight.samples);
    }
}

void xp_write_flat(const xp_writer_t *writer)
{
    size_t count;
    size_t node_count;
    const xp_profile_frame_t *frames = xp_profile_frames(&count, writer->profile);
    const xp_profile_node_t *nodes = xp_profile_nodes(&node_count, writer->profile);
    row_t *rows = apr_pcalloc(writer->pool, count * sizeof *rows);

    for (size_t i = 0; i < node_count; i++) {
        xp_weight_add(&rows[nodes[i].frame].weight, nodes[i].self);
        xp_weight_add(&rows[nodes[i].frame].base, nodes[i].base);
    }
    count = rank_rows(rows, count, xp_profile_info(writer->profile));

    xp_write_summary(writer);
    write_flat_heading(writer->out, xp_profile_info(writer->profile));
    for (size_t i = 0; i < count; i++) {
        write_flat_numbers(writer, &rows[i]);
        write_name(writer->out, &frames[rows[i].id]);
        xp_buffer_char(writer->out, '\n');
    }
}

/* The semicolon separates frames, so one within a name is escaped like a control byte. */
static void write_collapsed_name(xp_buffer_t *out, const xp_profile_frame_t *frame)
{
    xp_profile_frame_t rest = *frame;

    for (const char *stop; (stop = strchr(rest.name, ';')) != NULL; rest.name = stop + 1) {
        xp_buffer_append(out, rest.name, (size_t)(stop - rest.name));
        xp_buffer_text(out, "\\x3B");
    }
    write_name(out, &rest);
}

static void write_collapsed_stack(xp_buffer_t *out, const xp_profile_frame_t **path, size_t depth,
                                  bool reverse)
{
    size_t fixed = path[0]->kind == XP_FRAME_THREAD ? 1 : 0;

    for (size_t i = 0; i < depth; i++) {
        write_collapsed_name(out, path[reverse && i >= fixed ? depth - 1 - i + fixed : i]);
        xp_buffer_char(out, i + 1 < depth ? ';' : ' ');
    }
}

void xp_write_collapsed(const xp_writer_t *writer)
{
    size_t count;
    const xp_profile_node_t *nodes = xp_profile_nodes(&count, writer->profile);
    const xp_profile_frame_t **path = make_path(writer->pool);
    bool by_value = writer->options->total;
    double scale = xp_profile_base_scale(writer->profile);

    for (xp_node_id_t id = 1; id < count && !writer->out->failed; id++) {
        uint64_t own = by_value ? nodes[id].self.value : nodes[id].self.samples;
        uint64_t base = by_value ? nodes[id].base.value : nodes[id].base.samples;

        if (own == 0 && base == 0) {
            continue;
        }
        write_collapsed_stack(writer->out, path, xp_profile_path(path, writer->profile, id),
                              writer->options->reverse);
        /* Two counts, baseline first, are what flamegraph.pl draws as a difference. */
        if (xp_profile_info(writer->profile)->compared) {
            xp_buffer_printf(writer->out, "%.3f ", (double)base * scale);
        }
        xp_buffer_decimal(writer->out, own);
        xp_buffer_char(writer->out, '\n');
    }
}
