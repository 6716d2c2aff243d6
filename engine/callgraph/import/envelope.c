/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/import/draft.h"

#include "engine/callgraph/labels.h"
#include "engine/callgraph/name.h"
#include "engine/callgraph/import/numeral.h"
#include "engine/callgraph/batch.h"

/* Where an envelope has several sources of one fact, the higher rank wins. */
enum {
    RANK_NONE,
    RANK_LOW,
    RANK_MIDDLE,
    RANK_HIGH,
};

typedef struct {
    xp_draft_t *draft;
    xp_tokenizer_t *tokenizer;
    /* Labels that the envelope states. They win over those that its fields imply. */
    const char *given_labels;
    int graph_rank;
    int id_rank;
    int time_rank;
    const char *graph_flaw;
    const char *graph_flaw_at;
} envelope_t;

typedef struct field_t field_t;

/** A key of an envelope. Its reader takes the value to its end. */
struct field_t {
    const char *key;
    void (*read)(envelope_t *envelope, xp_token_t *value, const field_t *field);
    int rank;
    const char *label;
    const field_t *fields;
};

static void read_fields(envelope_t *envelope, xp_token_t *map, const field_t *parent)
{
    xp_token_t key;
    xp_token_t value;

    while (map->kind == XP_TOKEN_ARRAY &&
           xp_tokenize_pair(&key, &value, map, envelope->tokenizer)) {
        const field_t *field = parent->fields;

        while (field->key && !xp_token_is(&key, field->key)) {
            field++;
        }
        if (field->key) {
            field->read(envelope, &value, field);
        } else {
            xp_tokenize_skip(&value, envelope->tokenizer);
        }
    }
}

static void read_graph_with(envelope_t *envelope, xp_token_t *value, int rank,
                            void (*read)(xp_draft_t *, xp_token_t *))
{
    xp_draft_t *draft = envelope->draft;
    /* Read into a copy, because this field's flaws do not count if a better field replaces it. */
    xp_draft_t trial = *draft;

    if (value->kind != XP_TOKEN_ARRAY || rank < envelope->graph_rank) {
        xp_tokenize_skip(value, envelope->tokenizer);
        return;
    }
    trial.flaw = NULL;
    xp_graph_clear(trial.graph);
    read(&trial, value);
    envelope->graph_rank = rank;
    envelope->graph_flaw = trial.flaw;
    envelope->graph_flaw_at = trial.flaw_at;
}

static void read_entries(envelope_t *envelope, xp_token_t *value, const field_t *field)
{
    read_graph_with(envelope, value, field->rank, xp_entries_read);
}

static void read_edges(envelope_t *envelope, xp_token_t *value, const field_t *field)
{
    read_graph_with(envelope, value, field->rank, xp_entries_read_edges);
}

static void read_id(envelope_t *envelope, xp_token_t *value, const field_t *field)
{
    static const field_t object_id[] = {{.key = "$oid", .read = read_id, .rank = RANK_HIGH}, {0}};
    xp_draft_t *draft = envelope->draft;

    if (value->kind == XP_TOKEN_ARRAY) {
        read_fields(envelope, value, &(field_t){.fields = object_id});
    } else if (value->length > 0 && value->kind != XP_TOKEN_BOOLEAN &&
               field->rank > envelope->id_rank) {
        envelope->id_rank = field->rank;
        draft->id =
            xp_name_shorten(value->text, value->length, 2 * XP_CALLGRAPH_MAX_ID, draft->pool);
        if (strlen(draft->id) > XP_CALLGRAPH_MAX_ID) {
            xp_draft_flaw(draft, value, "the id is longer than %d bytes", XP_CALLGRAPH_MAX_ID);
            draft->id = NULL;
        }
    }
}

static void read_time(envelope_t *envelope, xp_token_t *value, const field_t *field)
{
    int64_t time = xp_numeral_read_time(value, envelope->tokenizer);

    if (time != 0 && field->rank > envelope->time_rank) {
        envelope->time_rank = field->rank;
        envelope->draft->time = time;
    }
}

static void read_label(envelope_t *envelope, xp_token_t *value, const field_t *field)
{
    xp_draft_t *draft = envelope->draft;

    if (value->kind == XP_TOKEN_STRING && value->length > 0) {
        const char *text =
            xp_name_shorten(value->text, value->length, XP_LABEL_MAX_VALUE, draft->pool);

        (void)xp_labels_put(&draft->labels, field->label, text, draft->pool);
    }
    xp_tokenize_skip(value, envelope->tokenizer);
}

static void read_url(envelope_t *envelope, xp_token_t *value, const field_t *field)
{
    const char *query = memchr(value->text, '?', value->length);

    if (query) {
        value->length = (size_t)(query - value->text);
    }
    read_label(envelope, value, field);
}

static void put_given_label(envelope_t *envelope, const xp_token_t *key, const xp_token_t *value)
{
    xp_draft_t *draft = envelope->draft;

    if (value->kind == XP_TOKEN_ARRAY || key->length == 0) {
        xp_draft_flaw(draft, value, "labels must map names to strings");
    } else if (key->length > XP_LABEL_MAX_KEY || value->length > XP_LABEL_MAX_VALUE ||
               !xp_labels_put(
                   &envelope->given_labels, xp_name_clean(key->text, key->length, draft->pool),
                   xp_name_clean(value->text, value->length, draft->pool), draft->pool)) {
        xp_draft_flaw(draft, key, "%s", xp_labels_limits);
    }
}

static void read_given_labels(envelope_t *envelope, xp_token_t *map, const field_t *field)
{
    xp_token_t key;
    xp_token_t value;

    (void)field;
    if (map->kind != XP_TOKEN_ARRAY && map->kind != XP_TOKEN_NULL) {
        xp_draft_flaw(envelope->draft, map, "labels must map names to strings");
    }
    while (map->kind == XP_TOKEN_ARRAY &&
           xp_tokenize_pair(&key, &value, map, envelope->tokenizer)) {
        if (map->taken > XP_LABELS_MAX) {
            xp_draft_flaw(envelope->draft, &key, "%s", xp_labels_limits);
        } else if (value.kind != XP_TOKEN_NULL) {
            put_given_label(envelope, &key, &value);
        }
        xp_tokenize_skip(&value, envelope->tokenizer);
    }
}

/* Nothing else of an envelope is kept: `meta` and `tags` can hold secrets. */

static const field_t server_fields[] = {
    {"REQUEST_METHOD", read_label, .label = "method"},
    {"REQUEST_TIME", read_time, .rank = RANK_LOW},
    {0},
};

static const field_t meta_fields[] = {
    {"simple_url", read_url, .label = "url"},
    {"SERVER", read_fields, .fields = server_fields},
    {"request_ts_micro", read_time, .rank = RANK_HIGH},
    {"request_ts", read_time, .rank = RANK_MIDDLE},
    {0},
};

static const field_t record_fields[] = {
    {"profile", read_entries, .rank = RANK_HIGH},
    {"edges", read_edges, .rank = RANK_MIDDLE},
    {"data", read_entries, .rank = RANK_LOW},
    {"payload", read_fields, .fields = record_fields},
    {"meta", read_fields, .fields = meta_fields},
    {"labels", read_given_labels, .rank = RANK_NONE},
    {"_id", read_id, .rank = RANK_HIGH},
    {"uuid", read_id, .rank = RANK_MIDDLE},
    {"id", read_id, .rank = RANK_LOW},
    {"date", read_time, .rank = RANK_MIDDLE},
    {"timestamp", read_time, .rank = RANK_LOW},
    {"app_name", read_label, .label = "app"},
    {"app", read_label, .label = "app"},
    {"hostname", read_label, .label = "host"},
    {0},
};

static void read_envelope(xp_draft_t *draft, xp_token_t *record)
{
    envelope_t envelope = {.draft = draft, .tokenizer = draft->tokenizer, .given_labels = ""};

    read_fields(&envelope, record, &(field_t){.fields = record_fields});
    if (envelope.graph_flaw) {
        draft->flaw = envelope.graph_flaw;
        draft->flaw_at = envelope.graph_flaw_at;
    }
    if (!xp_labels_put_all(&draft->labels, envelope.given_labels, draft->pool)) {
        xp_draft_flaw(draft, record, "%s", xp_labels_limits);
    }
}

/** Whether a value that was just read is an array that starts with a metric. */
static bool holds_metrics(xp_token_t value, xp_tokenizer_t ahead)
{
    xp_token_t key;
    xp_token_t item;

    return value.kind == XP_TOKEN_ARRAY && xp_tokenize_pair(&key, &item, &value, &ahead) &&
           xp_entries_metric(&key) >= 0 && item.kind != XP_TOKEN_ARRAY;
}

typedef enum {
    SHAPE_FOREIGN,
    SHAPE_ENTRIES,
    SHAPE_ENVELOPE,
} shape_t;

/**
 * Tell an envelope from a map of entries by the first few keys. A key alone does not decide it,
 * since a function may be called `data` or `profile`.
 */
static shape_t find_shape(xp_token_t map, xp_tokenizer_t ahead)
{
    shape_t shape = SHAPE_FOREIGN;
    xp_token_t key;
    xp_token_t value;

    while (map.kind == XP_TOKEN_ARRAY && xp_tokenize_pair(&key, &value, &map, &ahead)) {
        if (xp_token_is(&key, XP_GRAPH_ROOT) || xp_name_arrow(key.text, key.length) ||
            xp_entries_is_sample(&key, &value)) {
            return SHAPE_ENTRIES;
        }
        if (holds_metrics(value, ahead)) {
            shape = SHAPE_ENTRIES;
        } else if (xp_token_is(&key, "profile") || xp_token_is(&key, "data") ||
                   xp_token_is(&key, "payload") || xp_token_is(&key, "edges")) {
            return SHAPE_ENVELOPE;
        }
        xp_tokenize_skip(&value, &ahead);
    }
    return map.kind == XP_TOKEN_ARRAY && map.taken == 0 ? SHAPE_ENTRIES : shape;
}

bool xp_envelope_is_list(const xp_token_t *array, const xp_tokenizer_t *tokenizer)
{
    xp_tokenizer_t ahead = *tokenizer;
    xp_token_t list = *array;
    xp_token_t key;
    xp_token_t value;

    if (!tokenizer->serialized) {
        return array->closer == ']';
    }
    return xp_tokenize_pair(&key, &value, &list, &ahead) && key.kind == XP_TOKEN_NUMBER &&
           value.kind == XP_TOKEN_ARRAY && !holds_metrics(value, ahead);
}

void xp_envelope_read(xp_draft_t *draft, xp_token_t *record)
{
    xp_graph_clear(draft->graph);
    switch (find_shape(*record, *draft->tokenizer)) {
    case SHAPE_ENTRIES:
        xp_entries_read(draft, record);
        break;
    case SHAPE_ENVELOPE:
        read_envelope(draft, record);
        break;
    case SHAPE_FOREIGN:
        xp_draft_flaw(draft, record,
                      "this is not an XHProf profile: it has no \"" XP_GRAPH_ROOT
                      "\", \"caller==>callee\" or \"profile\" key");
        xp_tokenize_skip(record, draft->tokenizer);
        break;
    }
    if (draft->graph->edge_count == 0) {
        xp_draft_flaw(draft, record, "the profile is empty");
    }
    if (!draft->flaw && draft->tokenizer->status == XP_TOKENIZE_OK) {
        xp_repair(draft);
    }
}
