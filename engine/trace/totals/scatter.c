/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/totals/scatter.h"

#include "engine/trace/totals/stats.h"

enum {
    ROW_BITS = 2, /* four rows to an octave of duration */
    STATUS_CLASSES = 3,
    CELLS_PER_COLUMN = (40 << ROW_BITS) * STATUS_CLASSES,
    MAX_TIME_BITS = 52,
};

/* Room to collect in between thinnings; one column always fits. */
static size_t capacity_for(size_t limit)
{
    return 2 * limit + 2 * (size_t)CELLS_PER_COLUMN;
}

xp_scatter_t *xp_scatter_create(size_t limit, apr_pool_t *pool)
{
    xp_scatter_t *scatter = apr_pcalloc(pool, sizeof *scatter);

    scatter->limit = limit;
    scatter->points = apr_palloc(pool, capacity_for(limit) * sizeof *scatter->points);
    return scatter;
}

static size_t cell_of(const xp_point_t *point)
{
    return xp_duration_class(point->duration_us, ROW_BITS) * STATUS_CLASSES +
           (point->status >= 400) + (point->status >= 500 || point->is_failed_job);
}

static void keep_one_per_cell(xp_scatter_t *scatter)
{
    xp_point_t *points = scatter->points;
    size_t places[CELLS_PER_COLUMN] = {0}; /* 1 + an index; stale if before the column's first */
    size_t column_start = 0;
    int64_t column = -1;
    size_t kept = 0;

    for (size_t i = 0; i < scatter->count; i++) {
        size_t *place = &places[cell_of(&points[i])];

        if (points[i].start_us >> scatter->time_bits != column) {
            column = points[i].start_us >> scatter->time_bits;
            column_start = kept;
        }
        if (*place <= column_start) {
            points[kept] = points[i];
            *place = ++kept;
        } else if (points[i].duration_us > points[*place - 1].duration_us) {
            points[*place - 1] = points[i];
        }
    }
    scatter->count = kept;
}

static void thin(xp_scatter_t *scatter, size_t most)
{
    while (scatter->count > most) {
        keep_one_per_cell(scatter);
        if (scatter->count <= most || scatter->time_bits == MAX_TIME_BITS) {
            break;
        }
        scatter->time_bits++;
    }
    scatter->count = scatter->count < most ? scatter->count : most;
}

void xp_scatter_add(xp_scatter_t *scatter, const xp_summary_t *summary)
{
    if (scatter->count == capacity_for(scatter->limit)) {
        thin(scatter, scatter->count / 2);
    }
    bool is_job = summary->origin == XP_ORIGIN_JOB;

    scatter->points[scatter->count++] = (xp_point_t){summary->id,
                                                     summary->start_us,
                                                     summary->duration_us,
                                                     summary->status,
                                                     is_job,
                                                     is_job && xp_summary_failed(summary)};
    scatter->offered++;
}

void xp_scatter_finish(xp_scatter_t *scatter)
{
    thin(scatter, scatter->limit);
}
