/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/traces/dictionary.h"

#include <apr_strings.h>

#include "engine/trace/analysis/group_codec.h"
#include "engine/trace/codec.h"

enum {
    /* A dictionary ends with the trace that reaches either. More would save under 5%. */
    MAX_TRACES = 16,
    ENOUGH_BYTES = 32 << 10,
    MAX_BYTES = 4 * ENOUGH_BYTES, /* The rest of a huge trace is cut off. */

    /*
     * How many bytes of traces are packed with one dictionary. The first is made while few texts
     * have ids, so it is soon replaced. At the last rate, dictionaries take 1% of the file.
     */
    FIRST_LIFE_BYTES = 64 << 10,
    LAST_LIFE_BYTES = 1 << 20,
};

struct xp_dictionary_t {
    xp_zstd_dictionary_t *current;
    uint64_t id; /* of the current one; 0 before the first */
    size_t packed_bytes;
    size_t life_bytes;
    xp_buffer_t *next;
    int next_traces;
};

bool xp_dictionary_pack(xp_buffer_t *out, const xp_buffer_t *plain, xp_name_table_t *names,
                        xp_zstd_t *zstd)
{
    const struct xp_dictionary_t *dictionary = names->dictionary;

    if (dictionary == NULL || dictionary->id == 0) {
        return false;
    }
    xp_buffer_char(out, 0);
    xp_buffer_varint(out, dictionary->id);
    xp_zstd_pack_with(out, zstd, plain, dictionary->current);
    return true;
}

static void add_trace(xp_buffer_t *out, xp_name_table_t *names, const xp_trace_t *trace,
                      const apr_array_header_t *groups)
{
    xp_trace_t without_id = *trace;

    without_id.id = (xp_trace_id_t){{0}};
    names->omits_texts = true;
    xp_trace_encode(out, &without_id, &names->names);
    xp_groups_encode(out, groups, &names->names);
    names->omits_texts = false;
    out->length = out->length < MAX_BYTES ? out->length : MAX_BYTES;
}

static void switch_to_next(struct xp_dictionary_t *dictionary, xp_name_table_t *names,
                           xp_zstd_t *zstd, apr_pool_t *scratch)
{
    xp_buffer_t *packed = xp_buffer_create(scratch);

    xp_zstd_pack(packed, zstd, dictionary->next);
    if (!packed->failed && xp_zstd_dictionary_load(dictionary->current, dictionary->next)) {
        dictionary->id = names->names.intern(&names->names, packed->data, packed->length, true);
    }
    dictionary->life_bytes = dictionary->life_bytes == 0 ? FIRST_LIFE_BYTES : LAST_LIFE_BYTES;
    dictionary->packed_bytes = dictionary->next->length = 0;
    dictionary->next_traces = 0;
}

void xp_dictionary_learn(xp_name_table_t *names, const xp_trace_t *trace,
                         const apr_array_header_t *groups, size_t packed_bytes, xp_zstd_t *zstd)
{
    struct xp_dictionary_t *dictionary = names->dictionary;

    if (dictionary == NULL) {
        dictionary = names->dictionary = apr_pcalloc(names->pool, sizeof *dictionary);
        dictionary->current = xp_zstd_dictionary_create(names->pool);
        dictionary->next = xp_buffer_create(names->pool);
    }
    dictionary->packed_bytes += packed_bytes;
    if (dictionary->packed_bytes >= dictionary->life_bytes) {
        add_trace(dictionary->next, names, trace, groups);
        if (++dictionary->next_traces == MAX_TRACES || dictionary->next->length >= ENOUGH_BYTES) {
            switch_to_next(dictionary, names, zstd, trace->pool);
        }
    }
}

/* A damaged dictionary is remembered too, since a thousand traces may ask for it. */
static xp_wire_t find(xp_name_table_t *names, uint64_t id, xp_zstd_t *zstd, apr_pool_t *scratch)
{
    uint64_t *known = xp_idmap_slot(&names->dictionaries, id);

    if (*known == 0) {
        size_t length = 0;
        const char *packed = names->names.look_up(&length, &names->names, id);
        xp_wire_t content = xp_zstd_unpack(zstd, packed, length, scratch);
        xp_wire_t kept = xp_wire_open(NULL, 0);

        kept.damaged = true;
        length = (size_t)(content.end - content.at);
        if (!content.damaged && length <= MAX_BYTES) {
            kept = xp_wire_open(apr_pmemdup(names->pool, content.at, length), length);
            names->bytes += length;
        }
        names->bytes += sizeof kept;
        *known = (uintptr_t)apr_pmemdup(names->pool, &kept, sizeof kept);
    }
    return *(const xp_wire_t *)(uintptr_t)*known;
}

xp_wire_t xp_dictionary_unpack(xp_wire_t stored, xp_name_table_t *names, xp_zstd_t *zstd,
                               apr_pool_t *pool)
{
    stored.at++;

    xp_wire_t dictionary = find(names, xp_wire_number(&stored, INT64_MAX), zstd, pool);

    return dictionary.damaged ? dictionary : xp_zstd_unpack_with(zstd, stored, dictionary, pool);
}
