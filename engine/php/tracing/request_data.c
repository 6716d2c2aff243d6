/* SPDX-License-Identifier: Apache-2.0 */
/* Records the superglobals, and tells httpd which of its values hold a secret of PHP's. */
#include "engine/shm/handover.h"
#include "engine/php/tracing/run.h"

#include <SAPI.h>

#include "engine/php/values/request_fields.h"
#include "engine/base/ascii.h"

#define MAX_PAIRS 256
#define MAX_LIST_BYTES (32 * XP_KIB)
#define TARGET_LIMIT 4096

typedef struct {
    xp_pair_list_t list;
    const xp_secrets_t *secrets;
    uint64_t size_limit;
    size_t count;
} writer_t;

static int (*next_send_headers)(sapi_headers_struct *headers);

static void withhold_from_httpd(const char *name, size_t length)
{
    xp_slot_t *slot = xp_lease_slot(&xp_run.httpd_slot);

    if (slot) {
        atomic_fetch_or(&slot->withheld, xp_withheld_bits(name, length));
    }
}

static bool is_named(const xp_field_t *field, const char *name)
{
    return field->name_length == strlen(name) && memcmp(field->name, name, strlen(name)) == 0;
}

static void check_target(const xp_secrets_t *secrets, const xp_field_t *field)
{
    if (SG(request_info).content_length != 0 && is_named(field, "REQUEST_URI") &&
        field->value[0] == '/' && xp_secrets_occur_in(secrets, field->value, field->value_length)) {
        withhold_from_httpd("", 0);
        xp_journal_event(&xp_run.journal, XP_EVENT_TARGET, NULL, 0);
        xp_journal_redacted(&xp_run.journal, secrets, field->value, field->value_length,
                            TARGET_LIMIT);
    }
}

static void write_field(void *context, const xp_field_t *field)
{
    writer_t *writer = context;

    if (writer->list == XP_PAIRS_SERVER) {
        if (is_named(field, XP_SEGMENT_VARIABLE) ||
            is_named(field, "REDIRECT_" XP_SEGMENT_VARIABLE)) {
            return;
        }
        check_target(writer->secrets, field);
    }
    if (writer->count++ < MAX_PAIRS && xp_journal_size(&xp_run.journal) < writer->size_limit) {
        xp_journal_pair(&xp_run.journal, writer->list, writer->secrets, field);
    } else {
        xp_run.journal.cut_values++;
    }
}

static void begin(void)
{
    static const struct {
        xp_superglobal_t source;
        xp_pair_list_t list;
        const char *name;
    } lists[] = {
        {XP_SUPERGLOBAL_SERVER, XP_PAIRS_SERVER, "server"},
        {XP_SUPERGLOBAL_GET, XP_PAIRS_GET, "get"},
        {XP_SUPERGLOBAL_POST, XP_PAIRS_POST, "post"},
        {XP_SUPERGLOBAL_COOKIE, XP_PAIRS_COOKIE, "cookie"},
    };
    xp_journal_t *journal = &xp_run.journal;
    const xp_secrets_t *secrets = xp_php_secrets();

    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        writer_t writer = {lists[i].list, secrets, xp_journal_size(journal) + MAX_LIST_BYTES, 0};

        journal->cut_values = 0;
        xp_request_fields_visit(lists[i].source, write_field, &writer);
        xp_journal_cut(journal, lists[i].name, journal->cut_values);
    }
    if (Z_TYPE(PG(http_globals)[TRACK_VARS_FILES]) == IS_ARRAY) {
        xp_journal_cut(journal, "uploads",
                       zend_hash_num_elements(Z_ARRVAL(PG(http_globals)[TRACK_VARS_FILES])));
    }
}

/* This comes before httpd sees the response's end, also after fastcgi_finish_request(). */
static void check_headers(const zend_llist *headers)
{
    const xp_secrets_t *secrets = xp_php_secrets();
    size_t count = 0;

    for (const zend_llist_element *element = headers->head; element; element = element->next) {
        const sapi_header_struct *header = (const sapi_header_struct *)element->data;
        xp_field_t field;

        if (!xp_header_line_split(&field, header->header, header->header_len) ||
            xp_is_word(field.name, field.name_length, "set-cookie") ||
            field.value_length < XP_SECRET_MIN_RECURRING ||
            !xp_secrets_occur_in(secrets, field.value, field.value_length)) {
            continue;
        }
        withhold_from_httpd(field.name, field.name_length);
        if (count++ < MAX_PAIRS) {
            xp_journal_pair(&xp_run.journal, XP_PAIRS_WITHHELD_HEADERS, secrets, &field);
        }
    }
}

static int send_headers(sapi_headers_struct *headers)
{
    if (xp_run.is_recording) {
        check_headers(&headers->headers);
    }
    return next_send_headers(headers);
}

static void install(void)
{
    next_send_headers = sapi_module.send_headers;
    if (next_send_headers) {
        sapi_module.send_headers = send_headers;
    }
}

static void uninstall(void)
{
    if (sapi_module.send_headers == send_headers) {
        sapi_module.send_headers = next_send_headers;
    }
}

const xp_recorder_t xp_request_data_recorder = {
    .install = install,
    .begin = begin,
    .uninstall = uninstall,
};
