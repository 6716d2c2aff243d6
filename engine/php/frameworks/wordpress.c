/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/frameworks/framework.h"

#include <SAPI.h>

#include "engine/base/ascii.h"
#include "engine/protocol/route.h"

static void add_rest_route(xp_facts_t *facts, const zval *value)
{
    const zend_string *pattern = xp_as_string(value);

    /* Ordinary pages call the REST server too, to preload its replies. */
    if (!pattern || !xp_peek_constant("REST_REQUEST")) {
        return;
    }
    xp_text_add(&facts->route, "/wp-json");
    xp_route_from_regex(&facts->route, ZSTR_VAL(pattern), ZSTR_LEN(pattern));
}

static void read_rest_call(xp_facts_t *facts, const zend_execute_data *frame)
{
    add_rest_route(facts, xp_peek_argument(frame, 2));
    facts->method = xp_as_string(XP_PEEK(xp_peek_argument(frame, 1), "method"));
}

/* WooCommerce runs whichever action the client names, so only one that has a callback counts. */
static bool add_action(xp_facts_t *facts, const char *route, const char *prefix)
{
    HashTable *actions = (HashTable *)xp_as_array(xp_peek_global("wp_actions"));
    const zend_string *name;

    if (!actions) {
        return false;
    }
    ZEND_HASH_FOREACH_STR_KEY(actions, name) {
        if (name && xp_starts_with(ZSTR_VAL(name), ZSTR_LEN(name), prefix) &&
            XP_PEEK(xp_peek_global("wp_filter"), ZSTR_VAL(name))) {
            xp_text_add(&facts->route, route);
            xp_text_add(&facts->route, ZSTR_VAL(name) + strlen(prefix));
            return true;
        }
    }
    ZEND_HASH_FOREACH_END();
    return false;
}

static void add_ajax_route(xp_facts_t *facts)
{
    static const char route[] = "/wp-admin/admin-ajax.php?action=";

    if (xp_peek_constant("WC_DOING_AJAX")) {
        if (!add_action(facts, "/?wc-ajax=", "wc_ajax_")) {
            xp_text_add(&facts->route, "/?wc-ajax");
        }
    } else if (xp_string_is(xp_as_string(xp_peek_global("pagenow")), "admin-ajax.php") &&
               XP_PEEK(xp_peek_global("wp_actions"), "admin_init") &&
               !add_action(facts, route, "wp_ajax_nopriv_") &&
               !add_action(facts, route, "wp_ajax_")) {
        xp_text_add(&facts->route, "/wp-admin/admin-ajax.php");
    }
}

static void read_page_type(xp_facts_t *facts, const zend_execute_data *frame)
{
    /* The first flag of the main query that is set names the page. */
    static const struct {
        const char *flag;
        const char *name;
        const char *detail; /* a property of the queried object */
    } types[] = {
        {"is_404", "", NULL},
        {"is_robots", "/robots.txt", NULL},
        {"is_favicon", "/favicon.ico", NULL},
        {"is_feed", "feed", NULL},
        {"is_embed", "embed", NULL},
        {"is_search", "search", NULL},
        {"is_attachment", "attachment", NULL},
        {"is_page", "page", NULL},
        {"is_single", "single", "post_type"},
        {"is_category", "category", NULL},
        {"is_tag", "tag", NULL},
        {"is_tax", "taxonomy", "taxonomy"},
        {"is_post_type_archive", "archive", "name"},
        {"is_author", "author", NULL},
        {"is_date", "date", NULL},
        {"is_home", "home", NULL},
    };

    (void)frame;
    if (!XP_PEEK(xp_peek_global("wp_actions"), "wp")) {
        return;
    }
    const zval *query = xp_peek_global("wp_the_query");
    const zval *asked = XP_PEEK(xp_peek_global("wp"), "query_vars");

    if (!xp_as_array(asked)) {
        return;
    }
    if (!xp_peek_first(asked)) {
        xp_text_add(&facts->route, "/");
        return;
    }
    if (XP_PEEK(asked, "sitemap") || XP_PEEK(asked, "sitemap-stylesheet")) {
        xp_text_add(&facts->route, "sitemap");
        return;
    }
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (xp_is_true(XP_PEEK(query, types[i].flag))) {
            xp_text_add(&facts->route, types[i].name);
            xp_route_add(facts, ":", XP_PEEK(query, "queried_object", types[i].detail));
            break;
        }
    }
    if (strcmp(facts->route.data, "page") == 0) {
        xp_text_add(&facts->route, xp_peek_constant("WOOCOMMERCE_CHECKOUT") ? ":checkout"
                                   : xp_peek_constant("WOOCOMMERCE_CART")   ? ":cart"
                                                                            : "");
    }
}

static void at_end(xp_facts_t *facts, const zend_execute_data *frame)
{
    if (!xp_peek_constant("WPINC")) {
        return;
    }
    facts->user_id = XP_PEEK(xp_peek_global("current_user"), "ID");
    if (xp_peek_constant("DOING_AJAX")) {
        add_ajax_route(facts);
    } else {
        read_page_type(facts, frame);
    }
}

static void read_failure(xp_facts_t *facts, const zend_execute_data *call)
{
    const zval *message = xp_peek_argument(call, 1);
    const zval *first_of_wp_error = xp_peek_first(xp_peek_first(XP_PEEK(message, "errors")));

    facts->failed_in = call;
    facts->failure = xp_as_string(first_of_wp_error ? first_of_wp_error : message);
}

static void at_header(xp_facts_t *facts, const zend_execute_data *caller)
{
    if (!xp_peek_frame(caller, "status_header", 1)) {
        return;
    }
    const zend_execute_data *rest = xp_peek_frame(caller, "serve_request", 3);

    add_rest_route(facts, XP_PEEK(xp_peek_local(rest, "result"), "matched_route"));
    facts->method = xp_as_string(XP_PEEK(xp_peek_local(rest, "request"), "method"));
    if (SG(sapi_headers).http_response_code >= 500) {
        read_failure(facts, xp_peek_frame(caller, "wp_die", 8));
    }
}

const xp_framework_t xp_wordpress = {
    .at_end = at_end,
    .at_header = at_header,
    .functions =
        (const xp_known_function_t[]){
            {"do_action", XP_RUNS_HOOK, .argument = 1, .read = read_page_type},
            {"do_action_ref_array", XP_RUNS_HOOK, .argument = 1},
            {"apply_filters", XP_RUNS_HOOK, .argument = 1},
            {"apply_filters_ref_array", XP_RUNS_HOOK, .argument = 1},
            {"load_template", XP_RENDERS_TEMPLATE, .argument = 1},
            {"render_block_core_template_part", XP_RENDERS_TEMPLATE, 1, .members = {"slug"}},
            {"WP_REST_Server::respond_to_request", .read = read_rest_call},
            {NULL},
        },
};
