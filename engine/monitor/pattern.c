/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/pattern.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pcre2.h>

/*
 * PCRE2 counts its match limit afresh at each starting point, so a subject's length would multiply
 * it. An anchored pattern that skips ahead by itself has one start, and so one budget.
 */
static const char SEARCH_OPEN[] = "(?s:.*?)(?:";
static const char SEARCH_CLOSE[] = "\\E)";

/* Without the JIT, PCRE2 asks for 20 KiB of backtracking frames at once. */
#define ARENA_SIZE (24 * 1024)

struct xp_pattern_t {
    pcre2_code *code;
    pcre2_match_context *limits;
};

typedef struct {
    size_t used;
    alignas(max_align_t) char bytes[ARENA_SIZE];
} arena_t;

static void *arena_take(size_t size, void *context)
{
    arena_t *arena = context;
    size_t left = sizeof(arena->bytes) - arena->used;
    void *block = arena->bytes + arena->used;

    if (size > left) {
        return NULL;
    }
    arena->used += (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    return block;
}

static void arena_keep(void *block, void *context)
{
    (void)block;
    (void)context;
}

static pcre2_code *compile(xp_pattern_error_t *error, const char *source, size_t length)
{
    const uint32_t options = PCRE2_ANCHORED | PCRE2_NEVER_UTF | PCRE2_NEVER_BACKSLASH_C;
    int code;
    pcre2_code *compiled =
        pcre2_compile((PCRE2_SPTR)source, length, options, &code, &error->offset, NULL);

    if (compiled == NULL) {
        pcre2_get_error_message(code, (PCRE2_UCHAR *)error->message, sizeof(error->message));
    }
    return compiled;
}

static pcre2_code *compile_search(xp_pattern_error_t *error, const char *source, size_t length)
{
    const size_t open = sizeof(SEARCH_OPEN) - 1;
    const size_t close = sizeof(SEARCH_CLOSE) - 1;
    char *search = malloc(open + length + close);
    pcre2_code *compiled;

    if (search == NULL) {
        return NULL;
    }
    memcpy(search, SEARCH_OPEN, open);
    memcpy(search + open, source, length);
    memcpy(search + open + length, SEARCH_CLOSE, close);
    compiled = compile(error, search, open + length + close);
    error->offset = 0;
    free(search);
    return compiled;
}

xp_pattern_t *xp_pattern_compile(xp_pattern_error_t *error, const char *source, size_t length)
{
    pcre2_code *alone;
    xp_pattern_t *pattern;

    *error = (xp_pattern_error_t){.message = "out of memory"};

    /* Alone first: errors then point into the user's text, and `a)(b` cannot pass. */
    alone = compile(error, source, length);
    if (alone == NULL) {
        return NULL;
    }
    pcre2_code_free(alone);

    pattern = calloc(1, sizeof(*pattern));
    if (pattern == NULL) {
        return NULL;
    }
    pattern->code = compile_search(error, source, length);
    pattern->limits = pcre2_match_context_create(NULL);
    if (pattern->code == NULL || pattern->limits == NULL) {
        xp_pattern_destroy(pattern);
        return NULL;
    }
    pcre2_set_match_limit(pattern->limits, XP_PATTERN_STEPS_MAX);
    /* Where the JIT is refused, pcre2_match() interprets. */
    (void)pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
    return pattern;
}

void xp_pattern_destroy(xp_pattern_t *pattern)
{
    if (pattern != NULL) {
        pcre2_match_context_free(pattern->limits);
        pcre2_code_free(pattern->code);
        free(pattern);
    }
}

bool xp_pattern_matches(const xp_pattern_t *pattern, const char *subject, size_t length)
{
    arena_t arena;
    pcre2_general_context *memory;
    pcre2_match_data *match;
    uint32_t options = 0;

    arena.used = 0;
    memory = pcre2_general_context_create(arena_take, arena_keep, &arena);
    match = memory != NULL ? pcre2_match_data_create(1, memory) : NULL;
    if (match == NULL) {
        return false;
    }
    if (length > XP_PATTERN_SUBJECT_MAX) {
        length = XP_PATTERN_SUBJECT_MAX;
        options = PCRE2_NOTEOL;
    }
    return pcre2_match(pattern->code, (PCRE2_SPTR)subject, length, 0, options, match,
                       pattern->limits) >= 0;
}
