/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_GRID_H
#define XP_MONITOR_GRID_H

#include <stdatomic.h>

#include "engine/monitor/matcher.h"

/** The row for all further labels, once the query's `enum` rows are in use. */
#define XP_GRID_OTHER XP_QUERY_ENUM_MAX
#define XP_GRID_ROWS (XP_GRID_OTHER + 1)

/** Calls counted by label, in the segment. Rows keep the order in which they were first seen. */
typedef struct {
    _Atomic uint64_t keys[XP_QUERY_ENUM_MAX];
    _Atomic uint32_t counts[XP_GRID_ROWS];
    _Atomic uint8_t is_labelled[XP_QUERY_ENUM_MAX];
    char labels[XP_QUERY_ENUM_MAX][XP_LABEL_SIZE];
} xp_grid_t;

/** Count one call. Any process may do so, and it takes no lock. */
void xp_grid_count(xp_grid_t *grid, int enum_size, const char *label);

/** Take and reset every row's count. */
void xp_grid_take(uint32_t counts[XP_GRID_ROWS], xp_grid_t *grid);

/** @return false if the row is unused */
bool xp_grid_label(char label[XP_LABEL_SIZE], const xp_grid_t *grid, int row);

#endif
