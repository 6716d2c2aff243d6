/* SPDX-License-Identifier: Apache-2.0 */
/* One self-contained page: the profile as JSON, and the dashboard's flame graph to draw it. */
#include <inttypes.h>
#include <string.h>

#include "engine/profile/writers.h"

static void write_escaped(xp_buffer_t *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '<' || text[i] == '>' || text[i] == '&') {
            xp_buffer_printf(out, "&#%d;", text[i]);
        } else {
            xp_buffer_char(out, text[i]);
        }
    }
}

/* The policy is in the page too, so that it holds for a saved copy. */
static void write_head(const xp_writer_t *writer)
{
    const char *title = xp_profile_info(writer->profile)->title;

    xp_buffer_printf(writer->out,
                     "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                     "<meta http-equiv=\"Content-Security-Policy\" content=\"%s\">\n"
                     "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                     "<link rel=\"icon\" href=\"data:,\">\n<title>",
                     writer->page->policy);
    write_escaped(writer->out, title, strlen(title));
    xp_buffer_text(writer->out, "</title>\n");
}

static void write_graph(const xp_writer_t *writer)
{
    const xp_output_options_t *options = writer->options;
    xp_buffer_t *out = writer->out;

    xp_buffer_printf(out, "<style>%s</style>\n", writer->page->style);
    xp_buffer_printf(out,
                     "<main id=\"page\" data-mode=\"%s\" data-reverse=\"%d\" data-width=\"%" PRIu32
                     "\" data-height=\"%" PRIu32 "\" data-minwidth=\"%g\">",
                     options->output == XP_OUTPUT_TREE ? "tree" : "", options->reverse != 0,
                     options->width, options->height, options->minwidth);
    xp_buffer_text(out, "Drawing… If this stays, JavaScript is off or the site's own "
                        "Content-Security-Policy blocks it: save the page and open the file, or "
                        "ask for output=flat.</main>\n"
                        "<script id=\"profile\" type=\"application/json\">");
    xp_write_json(writer);
    xp_buffer_printf(out, "</script>\n<script>%s</script>\n", writer->page->script);
}

static void write_text_instead(const xp_writer_t *writer)
{
    xp_output_options_t options = {.output = XP_OUTPUT_TRACES};
    xp_buffer_t *text = xp_buffer_create(writer->pool);

    if (xp_output_write(text, writer->profile, &options, NULL, writer->pool) != APR_SUCCESS) {
        writer->out->failed = true;
        return;
    }
    xp_buffer_text(writer->out,
                   "<p>mod_xprof was built with --disable-dashboard, so it cannot draw "
                   "flame graphs.</p>\n<pre>");
    write_escaped(writer->out, text->data, text->length);
    xp_buffer_text(writer->out, "</pre>\n");
}

void xp_write_html(const xp_writer_t *writer)
{
    write_head(writer);
    if (*writer->page->script != '\0') {
        write_graph(writer);
    } else {
        write_text_instead(writer);
    }
    xp_buffer_text(writer->out, "</html>\n");
}
