/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/import/reader.h"

#include <apr_escape.h>
#include <apr_general.h>
#include <apr_strings.h>
#include <xxhash.h>

#include "engine/base/allowance.h"
#include "engine/callgraph/import/draft.h"
#include "engine/callgraph/labels.h"
#include "engine/callgraph/name.h"
#include "engine/callgraph/import/unwrap.h"

#define MAX_PROFILE_BYTES ((ptrdiff_t)XP_READ_MAX_PROFILE_MIB << 20)
#define MAX_FAULTS_NAMED 10
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

// clang-format off
static const char profile_too_large[] =
    "a profile is larger than " APR_STRINGIFY(XP_READ_MAX_PROFILE_MIB) " MiB";
static const char request_too_large[] =
    "the request holds more than " APR_STRINGIFY(XP_READ_MAX_REQUEST_MIB) " MiB once decompressed";
static const char batch_too_large[] =
    "the request holds more than " APR_STRINGIFY(XP_BATCH_MAX_PROFILES) " profiles, or too much "
    "to store at once";
// clang-format on

struct xp_xhprof_reader_t {
    xp_batch_t *batch;
    xp_read_options_t options;
    size_t budget;
    xp_graph_t *graphs[2];
    apr_pool_t *pool;
    apr_pool_t *file_pool;
    apr_pool_t *record_pool;
};

typedef struct {
    xp_xhprof_reader_t *reader;
    const char *name; /* Or NULL. */
    xp_unwrapped_t content;
    const char *end;
    xp_tokenizer_t tokenizer;
    int records;
    int faults;
    xp_refusal_t *refusal;
} file_t;

xp_xhprof_reader_t *xp_xhprof_reader_make(xp_batch_t *batch, const xp_read_options_t *options,
                                          apr_pool_t *pool)
{
    xp_xhprof_reader_t *reader = apr_palloc(pool, sizeof *reader);

    *reader = (xp_xhprof_reader_t){.batch = batch,
                                   .options = *options,
                                   .budget = (size_t)XP_READ_MAX_REQUEST_MIB << 20,
                                   .graphs = {xp_graph_make(pool), xp_graph_make(pool)},
                                   .pool = pool};
    apr_pool_create(&reader->file_pool, pool);
    apr_pool_create(&reader->record_pool, pool);
    return reader;
}

/** @param record such as "record 3, ", or "" */
static void add_fault(file_t *file, const char *record, size_t offset, const char *cause)
{
    apr_pool_t *pool = file->reader->pool;
    xp_refusal_t *refusal = file->refusal;
    const char *fault =
        apr_psprintf(pool, "%soffset %" APR_SIZE_T_FMT "%s: %s", record, offset,
                     file->content.is_transformed ? " of the unpacked text" : "", cause);

    if (file->faults++ > 0) {
        refusal->message = apr_pstrcat(pool, refusal->message, "; ", fault, NULL);
        return;
    }
    refusal->file = file->name ? apr_pstrdup(pool, file->name) : NULL;
    refusal->offset = offset;
    refusal->message =
        apr_pstrcat(pool, file->name ? file->name : "The request's body", ", ", fault, NULL);
}

static size_t offset_of(const file_t *file, const char *at)
{
    return (size_t)(at - (const char *)file->content.text.data);
}

static void add_flaw(file_t *file, const xp_draft_t *draft)
{
    const char *id = draft->id ? apr_psprintf(draft->pool, " (id %s)", draft->id) : "";

    add_fault(file, apr_psprintf(draft->pool, "record %d%s, ", file->records, id),
              offset_of(file, draft->flaw_at), draft->flaw);
}

static const char *hash_record(const file_t *file, const char *start, apr_pool_t *pool)
{
    const char *name = file->name ? file->name : "";
    XXH128_canonical_t hash;

    XXH128_canonicalFromHash(&hash,
                             XXH3_128bits_withSeed(start, (size_t)(file->tokenizer.at - start),
                                                   XXH3_64bits(name, strlen(name))));
    return apr_pescape_hex(pool, hash.digest, sizeof hash.digest, 0);
}

static void keep_record(file_t *file, xp_draft_t *draft, const xp_token_t *record)
{
    const xp_read_options_t *options = &file->reader->options;

    if (options->needs_id && !draft->id) {
        xp_draft_flaw(draft, record,
                      "\"id\" is required; a client that sends none can post to /import");
    }
    if (!xp_labels_put_all(&draft->labels, options->labels, draft->pool)) {
        xp_draft_flaw(draft, record, "%s", xp_labels_limits);
    }
    if (draft->flaw) {
        add_flaw(file, draft);
        return;
    }
    xp_profile_head_t head = {
        .id = draft->id ? draft->id : hash_record(file, record->start, draft->pool),
        .labels = draft->labels,
        .file = file->name ? file->name : "",
        .time = draft->time ? draft->time : options->now,
        .source = XP_GRAPH_FROM_UPLOAD,
    };
    if (xp_batch_add(file->reader->batch, &head, draft->graph) != APR_SUCCESS) {
        xp_tokenize_fail(&file->tokenizer, XP_TOKENIZE_OVER_LIMIT, batch_too_large);
    }
}

static void read_record(file_t *file, xp_token_t *record)
{
    xp_xhprof_reader_t *reader = file->reader;
    xp_draft_t draft = {.tokenizer = &file->tokenizer,
                        .graph = reader->graphs[0],
                        .spare = reader->graphs[1],
                        .pool = reader->record_pool,
                        .labels = ""};

    file->records++;
    xp_envelope_read(&draft, record);
    if (file->tokenizer.status == XP_TOKENIZE_OK) {
        keep_record(file, &draft, record);
    }
    apr_pool_clear(reader->record_pool);
}

/** The tokenizer sees only as far as one profile may reach, so a larger one fails early. */
static bool open_window(file_t *file)
{
    xp_tokenizer_t *tokenizer = &file->tokenizer;
    size_t offset = offset_of(file, tokenizer->at);

    if (tokenizer->status != XP_TOKENIZE_OK || file->faults >= MAX_FAULTS_NAMED) {
        return false;
    }
    if (!xp_allowance_may_compute(XP_NO_DEADLINE)) {
        return xp_tokenize_fail(tokenizer, XP_TOKENIZE_OVER_LIMIT, "reading was given up");
    }
    bool is_sound = xp_unwrap_more(&file->content, offset + MAX_PROFILE_BYTES + 1);
    tokenizer->at = (const char *)file->content.text.data + offset;
    file->end = (const char *)file->content.text.data + file->content.text.length;
    tokenizer->end = file->end - tokenizer->at > MAX_PROFILE_BYTES
                         ? tokenizer->at + MAX_PROFILE_BYTES
                         : file->end;
    return is_sound;
}

static void read_document(file_t *file)
{
    xp_tokenizer_t *tokenizer = &file->tokenizer;
    xp_token_t document;
    xp_token_t key;
    xp_token_t record;

    if (!xp_tokenize_value(&document, tokenizer)) {
        return;
    }
    if (!xp_envelope_is_list(&document, tokenizer)) {
        read_record(file, &document);
        return;
    }
    while (open_window(file) && xp_tokenize_pair(&key, &record, &document, tokenizer)) {
        read_record(file, &record);
    }
}

static bool comes_next(const xp_tokenizer_t *tokenizer, const char *text)
{
    return (size_t)(tokenizer->end - tokenizer->at) >= strlen(text) &&
           memcmp(tokenizer->at, text, strlen(text)) == 0;
}

static void refuse_foreign_text(file_t *file)
{
    xp_tokenizer_t *tokenizer = &file->tokenizer;
    const char *cause = "this is neither JSON nor serialized PHP";

    if (tokenizer->end < file->end) {
        xp_tokenize_fail(tokenizer, XP_TOKENIZE_OVER_LIMIT, profile_too_large);
        return;
    }
    if (file->records > 0) {
        cause = "something other than a profile follows the last one";
    } else if (comes_next(tokenizer, "O:") || comes_next(tokenizer, "C:")) {
        cause = "serialized objects are not accepted";
    } else if (comes_next(tokenizer, "PK\3\4")) {
        cause = "this is a ZIP archive; upload the files that are in it";
    }
    xp_tokenize_fail(tokenizer, XP_TOKENIZE_MALFORMED, cause);
}

static bool is_remark(const xp_tokenizer_t *tokenizer)
{
    return comes_next(tokenizer, "//") || comes_next(tokenizer, "#") ||
           comes_next(tokenizer, "```");
}

/** What editors and people put around documents: byte order marks, comments, Markdown's fences. */
static void skip_surroundings(xp_tokenizer_t *tokenizer)
{
    for (;;) {
        xp_tokenize_spaces(tokenizer);
        if (comes_next(tokenizer, BYTE_ORDER_MARK)) {
            tokenizer->at += strlen(BYTE_ORDER_MARK);
        } else if (is_remark(tokenizer)) {
            const char *end = memchr(tokenizer->at, '\n', (size_t)(tokenizer->end - tokenizer->at));

            tokenizer->at = end ? end : tokenizer->end;
        } else {
            return;
        }
    }
}

/** Documents may follow one another, as in JSON lines or files joined with cat. */
static void read_documents(file_t *file)
{
    xp_tokenizer_t *tokenizer = &file->tokenizer;

    while (open_window(file)) {
        skip_surroundings(tokenizer);
        if (tokenizer->at == file->end) {
            return;
        }
        tokenizer->serialized = comes_next(tokenizer, "a:");
        if (tokenizer->serialized || comes_next(tokenizer, "{") || comes_next(tokenizer, "[")) {
            read_document(file);
        } else {
            refuse_foreign_text(file);
        }
    }
}

/** Name what stopped the reading, if anything did. */
static void report_stop(file_t *file)
{
    xp_unwrapped_t *content = &file->content;
    const xp_tokenizer_t *tokenizer = &file->tokenizer;
    size_t offset = offset_of(file, tokenizer->at);

    if (content->status != XP_TOKENIZE_OK) {
        content->is_transformed = false; /* This offset is the file's own. */
        file->refusal->is_too_large = content->status == XP_TOKENIZE_OVER_LIMIT;
        add_fault(file, "", content->offset, content->cause ? content->cause : request_too_large);
    } else if (tokenizer->status == XP_TOKENIZE_CUT_SHORT && tokenizer->end < file->end) {
        file->refusal->is_too_large = true;
        add_fault(file, "", offset, profile_too_large);
    } else if (tokenizer->status != XP_TOKENIZE_OK) {
        file->refusal->is_too_large = tokenizer->status == XP_TOKENIZE_OVER_LIMIT;
        add_fault(file, "", offset, tokenizer->cause);
    } else if (file->records == 0) {
        add_fault(file, "", 0, offset > 0 ? "the file holds no profile" : "the file is empty");
    }
}

bool xp_xhprof_reader_read(xp_refusal_t *refusal, xp_xhprof_reader_t *reader, const char *name,
                           xp_bytes_t bytes)
{
    apr_pool_t *pool = reader->file_pool;
    file_t file = {
        .reader = reader,
        .name = name ? xp_name_shorten(name, strlen(name), XP_CALLGRAPH_MAX_FILE, pool) : NULL,
        .content = xp_unwrap(bytes, reader->budget, pool),
        .refusal = refusal,
    };

    *refusal = (xp_refusal_t){.message = NULL};
    file.tokenizer = (xp_tokenizer_t){.at = file.content.text.data, .pool = reader->record_pool};
    read_documents(&file);
    report_stop(&file);

    size_t length = file.content.text.length;
    reader->budget -= length < reader->budget ? length : reader->budget;
    apr_pool_clear(pool);
    return file.faults == 0;
}
