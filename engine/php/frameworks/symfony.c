/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/frameworks/framework.h"

static bool read_request(xp_facts_t *facts, const zval *request)
{
    if (!xp_route_add(facts, "", XP_PEEK(request, "attributes", "parameters", "_route"))) {
        return false;
    }
    facts->method = xp_as_string(XP_PEEK(request, "method"));
    return true;
}

static void read_kernel_call(xp_facts_t *facts, const zend_execute_data *frame)
{
    read_request(facts, xp_peek_argument(frame, 1));
}

/* Symfony has no rule for where a user keeps its id, but `id` is what its generator writes. */
static void read_user(xp_facts_t *facts)
{
    const zend_class_entry *class = xp_peek_class(
        "symfony\\component\\security\\core\\authentication\\token\\storage\\tokenstorage");
    zval storage = {0};

    if (xp_peek_next_instance(&storage, class)) {
        facts->user_id = XP_PEEK(&storage, "token", "user", "id");
    }
}

/* No static variable leads to the request. */
static void search_objects(xp_facts_t *facts, const zend_execute_data *frame)
{
    const zend_class_entry *class =
        xp_peek_class("symfony\\component\\httpkernel\\httpkernel")
            ? xp_peek_class("symfony\\component\\httpfoundation\\request")
            : NULL;
    zval request = {0};

    (void)frame;
    while (xp_peek_next_instance(&request, class)) {
        if (read_request(facts, &request)) {
            read_user(facts);
            return;
        }
    }
}

/*
 * The request is usually freed before PHP's request ends, but every response asks headers_sent()
 * first. Sub-requests are gone by then.
 */
static void at_header(xp_facts_t *facts, const zend_execute_data *caller)
{
    const zend_execute_data *call = EG(current_execute_data);

    if (xp_peek_frame(caller, "sendHeaders", 1) && xp_peek_frame(call, "headers_sent", 1)) {
        search_objects(facts, NULL);
    }
}

const xp_framework_t xp_symfony = {
    .at_end = search_objects,
    .at_header = at_header,
    .functions =
        (const xp_known_function_t[]){
            {"Symfony\\Component\\EventDispatcher\\EventDispatcher::callListeners", XP_RUNS_HOOK,
             .argument = 2},
            {"Symfony\\Component\\HttpKernel\\HttpKernel::handleRaw", .read = read_kernel_call},
            {NULL},
        },
    .error_handlers = (const char *const[]){"Symfony\\Component\\HttpKernel\\HttpKernel",
                                            "Symfony\\Component\\Console\\Application", NULL},
};
