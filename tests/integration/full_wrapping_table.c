/* SPDX-License-Identifier: Apache-2.0 */
/* In place of builtins.c, this makes a probe whose table of wrapped functions is full at once. */
#define xp_builtins_wrap wrap_if_room
#include "engine/php/tracing/builtins.c" // NOLINT(bugprone-suspicious-include)
#undef xp_builtins_wrap

void xp_builtins_wrap(const xp_wrapping_t *wrappings, size_t count);

/* Each wrapping adds 1 to the result, which tells a script how many of them ran. */
static void add_one(const xp_wrapped_call_t *call)
{
    xp_wrapped_run(call);
    Z_LVAL_P(call->result)++;
}

void xp_builtins_wrap(const xp_wrapping_t *wrappings, size_t count)
{
    static const xp_wrapping_t filler = {NULL, "levenshtein", add_one, 0};

    while (wrapped_count < MAX_WRAPPED) {
        wrap_if_room(&filler, 1);
    }
    wrap_if_room(wrappings, count);
}
