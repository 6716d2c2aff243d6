/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/trace_document.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/base/text.h"
#include "engine/trace/analysis/group_codec.h"

#define NOTABLE_US 1000000

/* Lucene refuses a term of 32 KiB. Searches see this much of a longer value. */
#define MAX_TERM 16384

const char *const xp_layer_fields[XP_LAYER_COUNT] = {"us_php",  "us_db",    "us_remote",
                                                     "us_wait", "us_httpd", "us_cache"};

const char *xp_key_field(const xp_key_t *key, apr_pool_t *pool)
{
    char *field = apr_pstrcat(pool, "k_", key->name, NULL);

    for (char *dot = strchr(field, '.'); dot; dot = strchr(dot, '.')) {
        *dot = '_';
    }
    return field;
}

const char *xp_tag_name(const xp_key_t *key, const char *suffix, apr_pool_t *pool)
{
    /* The length keeps one name from being the start of another's term. */
    return apr_psprintf(pool, "%s%" APR_SIZE_T_FMT ":%s=", key->name, strlen(suffix), suffix);
}

const char *xp_sortable_number(double number, apr_pool_t *pool)
{
    uint64_t bits;

    number = number == 0 ? 0 : number; /* -0 too. */
    memcpy(&bits, &number, sizeof bits);
    return apr_psprintf(pool, "%016" APR_UINT64_T_HEX_FMT,
                        bits >> 63 ? ~bits : bits | UINT64_C(1) << 63);
}

static bool has_field(const xp_key_t *key)
{
    return !key->expansion && !xp_key_is_tag(key);
}

/* A field is searched, or summed, or both. Leaving out what it does not need saves disk. */

static json_t *searched(void)
{
    return json_pack("{ss sb}", "type", "keyword", "doc_values", false);
}

static json_t *summed(const char *type)
{
    return json_pack("{ss sb}", "type", type, "index", false);
}

static json_t *searched_and_summed(const char *type)
{
    return json_pack("{ss}", "type", type);
}

static json_t *stored(void)
{
    return json_pack("{ss sb}", "type", "binary", "store", true);
}

static json_t *properties(apr_pool_t *pool)
{
    json_t *fields = json_pack(
        "{so so so so so so so so so so so so so}", "start", searched_and_summed("long"), "lot",
        searched_and_summed("long"), "notable", searched_and_summed("boolean"), "endpoint",
        summed("keyword"), "class", summed("short"), "weight", summed("long"), "failed",
        summed("long"), "us_total", summed("long"), "tag_marks", searched(), "tag_texts",
        searched(), "tag_numbers", searched(), "digest", stored(), "body", stored());

    for (const xp_key_t *key = xp_keys; key->name; key++) {
        if (has_field(key)) {
            json_object_set_new(fields, xp_key_field(key, pool),
                                key->type == XP_KEY_STRING ? searched()
                                                           : searched_and_summed("long"));
        }
    }
    for (int layer = 0; layer < XP_LAYER_COUNT; layer++) {
        json_object_set_new(fields, xp_layer_fields[layer], summed("long"));
    }
    json_object_set_new(json_object_get(fields, "k_http_clientip"), "fields",
                        json_pack("{s{ss sb sb}}", "ip", "type", "ip", "ignore_malformed", true,
                                  "doc_values", false));
    return fields;
}

/** The rule for fields whose names match the pattern, and whose values have that JSON type. */
static json_t *rule(const char *name, const char *pattern, const char *type, json_t *mapping)
{
    return json_pack("{s{ss ss so}}", name, "match", pattern, "match_mapping_type", type, "mapping",
                     mapping);
}

/** A later release may add keys and layers to an index that this release's template created. */
static json_t *rules_for_later_fields(void)
{
    return json_pack("[ooo]", rule("text_keys", "k_*", "string", searched()),
                     rule("number_keys", "k_*", "long", searched_and_summed("long")),
                     rule("layers", "us_*", "long", summed("long")));
}

/** An index is kept newest first, so that a search can stop at the end of its first page. */
static json_t *describe(apr_pool_t *pool)
{
    return xp_json_pack(pool, "{s{s[ss] s[ss]} s{sb sb s{sb} so so}}", "settings", "sort.field",
                        "start", "lot", "sort.order", "desc", "desc", "mappings", "dynamic", true,
                        "date_detection", false, "_source", "enabled", false, "dynamic_templates",
                        rules_for_later_fields(), "properties", properties(pool));
}

const xp_index_kind_t xp_trace_index_kind = {"traces", 2, describe, "body"};

typedef struct {
    xp_subject_t subject;
    const xp_trace_t *trace;
    const xp_digest_t *digest;
    json_t *document;
    const char *name; /* Of the field or the tag being visited. */
    xp_idmap_t seen;
} builder_t;

static const apr_array_header_t *groups_of(xp_subject_t *subject)
{
    return ((builder_t *)subject)->digest->groups;
}

static const xp_trace_t *trace_of(xp_subject_t *subject)
{
    return ((builder_t *)subject)->trace;
}

static void add_term(builder_t *builder, const char *field, const char *text)
{
    size_t length = strnlen(text, MAX_TERM);
    uint64_t *seen = xp_idmap_slot(&builder->seen, xp_hash_bytes(text, length, (uintptr_t)field));
    json_t *terms = json_object_get(builder->document, field);

    if (!terms && json_object_set_new(builder->document, field, terms = json_array()) != 0) {
        return;
    }
    length = xp_utf8_floor(text, length);
    if ((*seen)++ == 0) {
        json_array_append_new(terms, xp_json_bytes(text, length));
    }
}

static bool add_value(const xp_key_value_t *value, void *context)
{
    builder_t *builder = context;

    if (value->type == XP_KEY_STRING) {
        add_term(builder, builder->name, value->text);
    } else {
        json_object_set_new(
            builder->document, builder->name,
            json_integer(value->number < 0x1p62 ? (json_int_t)value->number : (json_int_t)1 << 62));
    }
    return false;
}

static bool add_tag(const xp_key_value_t *value, void *context)
{
    builder_t *builder = context;
    apr_pool_t *pool = builder->trace->pool;

    add_term(builder, "tag_marks", builder->name);
    if (value->type != XP_KEY_BOOLEAN || value->number != 0) {
        add_term(builder, "tag_marks", apr_pstrcat(pool, builder->name, "+", NULL));
    }
    if (value->text) {
        add_term(builder, "tag_texts", apr_pstrcat(pool, builder->name, value->text, NULL));
    }
    if (value->type == XP_KEY_NUMBER || value->type == XP_KEY_TIME) {
        add_term(builder, "tag_numbers",
                 apr_pstrcat(pool, builder->name, xp_sortable_number(value->number, pool), NULL));
    }
    return false;
}

static void add_key(builder_t *builder, const xp_key_t *key)
{
    const apr_array_header_t *groups = builder->digest->groups;
    apr_pool_t *pool = builder->trace->pool;

    if (has_field(key)) {
        builder->name = xp_key_field(key, pool);
        key->visit(key, "", &builder->subject, add_value, builder);
    }
    for (int i = 0; !key->expansion && xp_key_is_tag(key) && i < groups->nelts; i++) {
        const xp_group_t *tag = XP_AT(groups, i, xp_group_t);
        const char *suffix = tag->kind == XP_GROUP_CALL ? tag->type : tag->name;

        /* One visit shows all the values of a suffix, however many groups have it. */
        if (tag->kind == key->group &&
            (*xp_idmap_slot(&builder->seen, xp_hash_text(suffix, (uintptr_t)key)))++ == 0) {
            builder->name = xp_tag_name(key, suffix, pool);
            key->visit(key, suffix, &builder->subject, add_tag, builder);
        }
    }
}

static json_t *pack(const xp_buffer_t *plain, xp_zstd_t *zstd, apr_pool_t *pool)
{
    xp_buffer_t *packed = xp_buffer_create(pool);

    xp_zstd_pack(packed, zstd, plain);
    return packed->failed ? NULL : xp_json_base64(packed->data, packed->length);
}

static json_t *pack_digest(const xp_digest_t *digest, xp_zstd_t *zstd, apr_pool_t *pool)
{
    xp_buffer_t *plain = xp_buffer_create(pool);
    xp_encoder_t encoder = xp_encoder_open(plain, NULL);

    xp_record_put(&encoder, xp_summary_members, &digest->summary);
    xp_groups_encode(plain, digest->groups, NULL);
    return pack(plain, zstd, pool);
}

/** An event stream is counted, but its time is left out of every sum. */
static void add_sums(json_t *document, const xp_summary_t *summary)
{
    int64_t weight = xp_summary_weight(summary);

    json_object_set_new(document, "weight", json_integer(weight));
    json_object_set_new(document, "failed", json_integer(xp_summary_failed(summary) ? weight : 0));
    if (summary->stream) {
        return;
    }
    json_object_set_new(
        document, "class",
        json_integer((json_int_t)xp_duration_class(summary->duration_us, XP_STATS_CLASS_BITS)));
    json_object_set_new(document, "us_total", json_integer(xp_weigh(summary->duration_us, weight)));
    for (int layer = 0; layer < XP_LAYER_COUNT; layer++) {
        json_object_set_new(document, xp_layer_fields[layer],
                            json_integer(xp_weigh(summary->layer_us[layer], weight)));
    }
}

json_t *xp_trace_document(const xp_trace_t *trace, const xp_digest_t *digest, xp_zstd_t *zstd)
{
    const xp_summary_t *summary = &digest->summary;
    builder_t builder = {{summary, groups_of, trace_of}, trace, digest, NULL, NULL, {0}};
    xp_buffer_t *body = xp_buffer_create(trace->pool);
    uint64_t tie_breaker =
        xp_hash_bytes(&summary->id, sizeof summary->id, 0) >> (64 - XP_TIE_BREAKER_BITS);
    bool is_notable = xp_summary_failed(summary) || summary->finding_kinds != 0 ||
                      (summary->duration_us >= NOTABLE_US && !summary->stream);

    xp_trace_encode(body, trace, NULL);
    builder.document = json_pack(
        "{sI sI sb so so so}", "start", (json_int_t)summary->start_us, "lot",
        (json_int_t)tie_breaker, "notable", is_notable, "endpoint", xp_json_text(summary->endpoint),
        "digest", pack_digest(digest, zstd, trace->pool), "body", pack(body, zstd, trace->pool));
    if (!builder.document) {
        return NULL;
    }
    add_sums(builder.document, summary);
    xp_idmap_init(&builder.seen, trace->pool);
    for (const xp_key_t *key = xp_keys; key->name; key++) {
        add_key(&builder, key);
    }
    return builder.document;
}

static xp_wire_t unpack(const json_t *hit, const char *field, xp_zstd_t *zstd, apr_pool_t *pool)
{
    size_t length;
    const char *bytes = xp_hit_bytes(&length, hit, field, pool);

    return xp_zstd_unpack(zstd, bytes, length, pool);
}

xp_digest_t *xp_hit_digest(const json_t *hit, xp_zstd_t *zstd, apr_pool_t *pool)
{
    xp_decoder_t decoder = xp_decoder_open(unpack(hit, "digest", zstd, pool), NULL);
    xp_digest_t *digest = apr_palloc(pool, sizeof *digest);

    xp_record_get(&digest->summary, &decoder, xp_summary_members);
    digest->groups = xp_groups_decode(decoder.wire, NULL, pool);
    return digest->groups && digest->summary.start_us <= XP_TRACE_MAX_START_US ? digest : NULL;
}

xp_trace_t *xp_hit_body(const json_t *hit, xp_decode_t how_much, xp_zstd_t *zstd, apr_pool_t *pool)
{
    return xp_trace_decode(unpack(hit, "body", zstd, pool), how_much, NULL, pool);
}
