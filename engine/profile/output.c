/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/profile/output.h"

#include <apr_cstr.h>

#include "engine/profile/writers.h"

#define HTML "text/html; charset=utf-8"
#define TEXT "text/plain; charset=utf-8"
#define BINARY "application/octet-stream"

static const struct {
    xp_output_format_t format;
    void (*write)(const xp_writer_t *writer);
    bool names_only;
} outputs[XP_OUTPUT_COUNT] = {
    [XP_OUTPUT_HTML] = {{"html", "html", HTML}, xp_write_html, false},
    [XP_OUTPUT_TREE] = {{"tree", "tree.html", HTML}, xp_write_html, false},
    [XP_OUTPUT_SUMMARY] = {{"summary", "summary.txt", TEXT}, xp_write_summary, false},
    [XP_OUTPUT_TRACES] = {{"traces", "traces.txt", TEXT}, xp_write_traces, true},
    [XP_OUTPUT_FLAT] = {{"flat", "flat.txt", TEXT}, xp_write_flat, true},
    [XP_OUTPUT_COLLAPSED] = {{"collapsed", "collapsed", TEXT}, xp_write_collapsed, true},
    [XP_OUTPUT_JFR] = {{"jfr", "jfr", BINARY}, xp_write_jfr, false},
    [XP_OUTPUT_PPROF] = {{"pprof", "pb.gz", BINARY}, xp_write_pprof, false},
    [XP_OUTPUT_JSON] = {{"json", "json", "application/json"}, xp_write_json, false},
};

const xp_output_format_t *xp_output_format(xp_output_t output)
{
    return &outputs[output].format;
}

bool xp_output_parse(xp_output_t *output, const char *name)
{
    /* Older clients of the servlet ask for svg, and get html. */
    if (apr_cstr_casecmp(name, "svg") == 0) {
        name = "html";
    }
    for (xp_output_t candidate = 0; candidate < XP_OUTPUT_COUNT; candidate++) {
        if (apr_cstr_casecmp(name, outputs[candidate].format.name) == 0) {
            *output = candidate;
            return true;
        }
    }
    return false;
}

void xp_output_options_repair(xp_output_options_t *options)
{
    if (options->output >= XP_OUTPUT_COUNT) {
        options->output = XP_OUTPUT_HTML;
    }
    if (options->width > XP_OUTPUT_MAX_WIDTH) {
        options->width = 0;
    }
    if (options->height < XP_OUTPUT_MIN_HEIGHT || options->height > XP_OUTPUT_MAX_HEIGHT) {
        options->height = 0;
    }
    if (!(options->minwidth >= 0 && options->minwidth <= XP_OUTPUT_MAX_WIDTH)) {
        options->minwidth = 0;
    }
}

apr_status_t xp_output_write(xp_buffer_t *out, const xp_profile_t *profile,
                             const xp_output_options_t *options, const xp_output_page_t *page,
                             apr_pool_t *scratch)
{
    xp_reshape_t shape = {options->depth, options->simple, outputs[options->output].names_only};
    xp_writer_t writer = {out, xp_profile_reshape(profile, &shape, scratch), options, page,
                          scratch};

    outputs[options->output].write(&writer);
    return out->failed ? APR_ENOSPC : APR_SUCCESS;
}

xp_string_table_t xp_string_table_make(apr_pool_t *pool)
{
    return (xp_string_table_t){apr_hash_make(pool), apr_array_make(pool, 64, sizeof(char *))};
}

uint32_t xp_string_table_add(xp_string_table_t *table, const char *text)
{
    uint32_t *number = apr_hash_get(table->numbers, text, APR_HASH_KEY_STRING);

    if (number == NULL) {
        number = apr_palloc(table->strings->pool, sizeof *number);
        *number = (uint32_t)table->strings->nelts;
        APR_ARRAY_PUSH(table->strings, const char *) = text;
        apr_hash_set(table->numbers, text, APR_HASH_KEY_STRING, number);
    }
    return *number;
}
