/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/frameworks/framework.h"

#include <SAPI.h>

#define SPECIAL_NAMESPACE (-1)

static void read_context(xp_facts_t *facts, const zend_execute_data *frame)
{
    const zend_string *entry = xp_as_string(xp_peek_constant("MW_ENTRY_POINT"));

    (void)frame;
    if (!entry) {
        return;
    }
    const zval *context = xp_peek_static("mediawiki\\context\\requestcontext", "instance");
    context = context ? context : xp_peek_static("requestcontext", "instance");

    const zval *namespace = XP_PEEK(context, "title", "mNamespace");
    const zend_string *title = xp_as_string(XP_PEEK(context, "title", "mDbkeyform"));

    facts->user_id = XP_PEEK(context, "user", "mId");

    /* The other entry points are named well by their URLs. */
    if (!xp_string_is(entry, "index") || !title || !namespace) {
        return;
    }
    if (Z_TYPE_P(namespace) != IS_LONG || Z_LVAL_P(namespace) != SPECIAL_NAMESPACE) {
        xp_route_add(facts, "action=", XP_PEEK(context, "action"));
    } else if (frame == NULL && SG(sapi_headers).http_response_code != 404 &&
               SG(sapi_headers).http_response_code != 301) {
        /* With either status, the name is the client's own spelling. */
        xp_text_add(&facts->route, "Special:");
        xp_text_add_bytes(&facts->route, ZSTR_VAL(title), strcspn(ZSTR_VAL(title), "/"));
    }
}

const xp_framework_t xp_mediawiki = {
    .at_end = read_context,
    .functions =
        (const xp_known_function_t[]){
            {"MediaWiki\\HookContainer\\HookContainer::run", XP_RUNS_HOOK, .argument = 1},
            {"TemplateParser::processTemplate", XP_RENDERS_TEMPLATE, .argument = 1},
            {"MediaWiki\\Html\\TemplateParser::processTemplate", XP_RENDERS_TEMPLATE,
             .argument = 1},
            {"MediaWiki::performAction", .read = read_context},
            {NULL},
        },
    .error_handlers = (const char *const[]){"MediaWiki", "MediaWiki\\MediaWikiEntryPoint", NULL},
};
