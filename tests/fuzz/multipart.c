/* SPDX-License-Identifier: Apache-2.0 */
/* A form gives the same parts however its bytes are cut up on the way. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "engine/base/buffer.h"
#include "engine/callgraph/import/multipart.h"

static bool note_part(void *notes, const xp_form_part_t *part)
{
    xp_buffer_printf(notes, "%s|%s|%zu|", part->name, part->filename ? part->filename : "none",
                     part->content.length);
    xp_buffer_append(notes, part->content.data, part->content.length);
    return true;
}

static xp_buffer_t *read_form(const char *type, const uint8_t *data, size_t size, size_t step)
{
    xp_buffer_t *notes = xp_buffer_create(xp_fuzz_pool());
    xp_problem_t problem = {.message = "sound"};
    xp_multipart_t *form =
        xp_multipart_make(&problem, type, size, note_part, notes, xp_fuzz_pool());
    bool sound = form != NULL;

    for (size_t at = 0; sound && at < size; at += step) {
        sound = xp_multipart_feed(&problem, form,
                                  (xp_bytes_t){data + at, size - at < step ? size - at : step});
    }
    sound = sound && xp_multipart_finish(&problem, form);
    XP_FUZZ_CHECK(sound == (strcmp(problem.message, "sound") == 0));
    xp_buffer_text(notes, problem.message);
    return notes;
}

/* The first line is the Content-Type. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *line_end = memchr(data, '\n', size);

    if (!line_end) {
        return 0;
    }
    const char *type = xp_fuzz_string(data, (size_t)(line_end - data));
    size_t length = size - (size_t)(line_end + 1 - data);
    const xp_buffer_t *whole = read_form(type, line_end + 1, length, length);
    const xp_buffer_t *pieces = read_form(type, line_end + 1, length, 1 + size % 7);

    XP_FUZZ_CHECK(whole->length == pieces->length &&
                  memcmp(whole->data, pieces->data, whole->length) == 0);
    return 0;
}
