/* SPDX-License-Identifier: Apache-2.0 */
/* Frameworks that take only a few lines each. */
#include "engine/php/frameworks/framework.h"

/* Its routes are Symfony's. */
static void read_drupal(xp_facts_t *facts, const zend_execute_data *frame)
{
    const zval *id =
        XP_PEEK(xp_peek_static("drupal", "container"), "services", "current_user", "id");

    (void)frame;
    facts->user_id = id ? id : facts->user_id;
}

const xp_framework_t xp_drupal = {
    .at_end = read_drupal,
    .functions =
        (const xp_known_function_t[]){
            {"Drupal\\Core\\Extension\\ModuleHandler::invokeAllWith", XP_RUNS_HOOK, .argument = 1},
            {NULL},
        },
};

static void read_magento(xp_facts_t *facts, const zend_execute_data *frame)
{
    const zval *request =
        XP_PEEK(xp_peek_static("magento\\framework\\app\\objectmanager", "_instance"),
                "_sharedInstances", "Magento\\Framework\\App\\Request\\Http");

    (void)frame;
    if (xp_route_add(facts, "", XP_PEEK(request, "route"))) {
        xp_route_add(facts, "/", XP_PEEK(request, "controller"));
        xp_route_add(facts, "/", XP_PEEK(request, "action"));
    }
}

const xp_framework_t xp_magento = {
    .at_end = read_magento,
    .functions =
        (const xp_known_function_t[]){
            {"Magento\\Framework\\Event\\Manager::dispatch", XP_RUNS_HOOK, .argument = 1},
            {"Magento\\Framework\\View\\Element\\Template::fetchView", XP_RENDERS_TEMPLATE,
             .argument = 1},
            {NULL},
        },
    .error_handlers = (const char *const[]){"Magento\\Framework\\App\\Bootstrap", NULL},
};

/* Nothing points to the route that matched, but only a route that has run has this flag. */
static void find_slim_route(xp_facts_t *facts, const char *class_name, const char *flag)
{
    const zend_class_entry *class = xp_peek_class(class_name);
    zval route = {0};

    while (facts->route.length == 0 && xp_peek_next_instance(&route, class)) {
        if (xp_is_true(XP_PEEK(&route, flag))) {
            xp_route_add(facts, "", XP_PEEK(&route, "pattern"));
        }
    }
}

static void read_slim(xp_facts_t *facts, const zend_execute_data *frame)
{
    (void)frame;
    find_slim_route(facts, "slim\\route", "finalized");
    find_slim_route(facts, "slim\\routing\\route", "groupMiddlewareAppended");
}

/* The application may be freed before the request's end, but it asks headers_sent() first. */
static void read_slim_at_header(xp_facts_t *facts, const zend_execute_data *caller)
{
    if ((xp_peek_frame(caller, "respond", 1) || xp_peek_frame(caller, "emit", 1)) &&
        xp_peek_frame(EG(current_execute_data), "headers_sent", 1)) {
        read_slim(facts, NULL);
    }
}

const xp_framework_t xp_slim = {
    .at_end = read_slim,
    .at_header = read_slim_at_header,
    .error_handlers = (const char *const[]){"Slim\\App", "Slim\\Middleware\\ErrorMiddleware", NULL},
};

static void read_codeigniter(xp_facts_t *facts, const zend_execute_data *frame)
{
    const zval *services = xp_peek_static("codeigniter\\config\\baseservice", "instances");
    const zval *pattern = xp_peek_index(XP_PEEK(services, "router", "matchedRoute"), 0);

    (void)frame;
    if (xp_as_string(pattern)) {
        xp_route_add(facts, Z_STRVAL_P(pattern)[0] == '/' ? "" : "/", pattern);
    }
}

const xp_framework_t xp_codeigniter = {
    .at_end = read_codeigniter,
    .functions =
        (const xp_known_function_t[]){
            {"CodeIgniter\\Events\\Events::trigger", XP_RUNS_HOOK, .argument = 1},
            {"CodeIgniter\\View\\View::render", XP_RENDERS_TEMPLATE, .argument = 1},
            {NULL},
        },
};

/* A fallback route, /{controller}/{action}, serves most pages. Their URLs name them better. */
static void read_cakephp(xp_facts_t *facts, const zend_execute_data *frame)
{
    const zval *pattern =
        XP_PEEK(xp_peek_static("cake\\routing\\router", "_request"), "params", "_matchedRoute");

    (void)frame;
    if (xp_as_string(pattern) && !strstr(Z_STRVAL_P(pattern), "{controller}") &&
        !strstr(Z_STRVAL_P(pattern), "{action}")) {
        xp_route_add(facts, "", pattern);
    }
}

const xp_framework_t xp_cakephp = {
    .at_end = read_cakephp,
    .functions =
        (const xp_known_function_t[]){
            {"Cake\\View\\View::_evaluate", XP_RENDERS_TEMPLATE, .argument = 1},
            {NULL},
        },
    .error_handlers =
        (const char *const[]){"Cake\\Error\\Middleware\\ErrorHandlerMiddleware", NULL},
};

/* The route is put together from the action, since `requestedRoute` is the client's own text. */
static void read_yii(xp_facts_t *facts, const zend_execute_data *frame)
{
    const zval *application = xp_peek_static("yii\\baseyii", "app");
    const zval *action = XP_PEEK(application, "requestedAction");
    const zval *module = XP_PEEK(action, "controller", "module");

    /* The application is a module too, but is in no other. */
    bool has_module =
        XP_PEEK(module, "module", "id") && xp_route_add(facts, "", XP_PEEK(module, "id"));

    (void)frame;
    if (xp_route_add(facts, has_module ? "/" : "", XP_PEEK(action, "controller", "id"))) {
        xp_route_add(facts, "/", XP_PEEK(action, "id"));
        facts->user_id =
            XP_PEEK(application, "_components", "user", "_identity", "_attributes", "id");
    }
}

const xp_framework_t xp_yii = {
    .at_end = read_yii,
    .functions =
        (const xp_known_function_t[]){
            {"yii\\base\\View::renderFile", XP_RENDERS_TEMPLATE, .argument = 1},
            {NULL},
        },
};
