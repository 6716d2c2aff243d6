/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/grid.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/base/hash.h"

static int find_row(xp_grid_t *grid, int enum_size, uint64_t key)
{
    for (int row = 0; row < enum_size && row < XP_GRID_OTHER; row++) {
        uint64_t found = atomic_load_explicit(&grid->keys[row], memory_order_relaxed);

        if (found == 0 && atomic_compare_exchange_strong(&grid->keys[row], &found, key)) {
            return row;
        }
        if (found == key) {
            return row;
        }
    }
    return XP_GRID_OTHER;
}

void xp_grid_count(xp_grid_t *grid, int enum_size, const char *label)
{
    int row = find_row(grid, enum_size, xp_hash_text(label, 0) | 1);

    /* Any worker that finds the label missing writes it, in case the row's first worker died. */
    if (row != XP_GRID_OTHER && !grid->is_labelled[row]) {
        apr_cpystrn(grid->labels[row], label, XP_LABEL_SIZE);
        grid->is_labelled[row] = 1;
    }
    atomic_fetch_add_explicit(&grid->counts[row], 1, memory_order_relaxed);
}

void xp_grid_take(uint32_t counts[XP_GRID_ROWS], xp_grid_t *grid)
{
    for (int row = 0; row < XP_GRID_ROWS; row++) {
        counts[row] = atomic_exchange_explicit(&grid->counts[row], 0, memory_order_relaxed);
    }
}

bool xp_grid_label(char label[XP_LABEL_SIZE], const xp_grid_t *grid, int row)
{
    char raw[XP_LABEL_SIZE];

    if (!grid->is_labelled[row]) {
        return false;
    }
    memcpy(raw, grid->labels[row], sizeof raw);
    xp_text_copy(label, XP_LABEL_SIZE, raw, strnlen(raw, sizeof raw));

    /* XProf's own GUI puts labels into HTML as they are, so a forged one must not pass. */
    return label[0] == '[' && !strpbrk(label, "<>&");
}
