/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/analysis/attribution.h"

#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/base/ascii.h"
#include "engine/base/idmap.h"
#include "engine/trace/paths.h"

static const char *const PLUGIN_DIRECTORIES[] = {"plugins",         "mu-plugins", "extensions",
                                                 "extensions-core", "contrib",    NULL};
static const char *const THEME_DIRECTORIES[] = {"themes", "skins", NULL};

/* Every query or remote call passes through these, so naming them would tell nobody anything. */
static const char *const CLIENT_SEGMENTS[] = {
    "database",    "rdbms",     "dbal",      "doctrine",         "guzzlehttp",
    "http-client", "wp-db.php", "db.php",    "class-wpdb.php",   "class-requests.php",
    "http.php",    "predis",    "phpmailer", "object-cache.php", NULL};

/* Code that a framework or its tools wrote, by how its path starts within the site. */
static const char *const GENERATED_PATHS[] = {"var/cache/", "generated/",    "storage/framework/",
                                              "core/lib/",  "core/modules/", "core/includes/",
                                              NULL};

/*
 * These take a request from the entry script or a middleware, and pass it on. The lines that called
 * them are on every stack, and are not to blame for what follows.
 */
static const char *const KERNELS[] = {
    "Illuminate\\Pipeline\\Pipeline::",
    "Illuminate\\Foundation\\Http\\Kernel::",
    "Illuminate\\Foundation\\Console\\Kernel::",
    "Symfony\\Component\\HttpKernel\\HttpKernel::",
    "Symfony\\Component\\HttpKernel\\Kernel::",
    "Symfony\\Component\\Runtime\\",
    "Symfony\\Component\\Console\\Application::",
    "Slim\\App::",
    "Cake\\Http\\Runner::",
    "CodeIgniter\\CodeIgniter::",
    "Magento\\Framework\\App\\Bootstrap::",
    "yii\\base\\Application::",
    NULL,
};

/* Where distributions install libraries, each in a directory of its own. */
#define SYSTEM_LIBRARIES "/usr/share/php/"

typedef struct {
    xp_component_t component;
    const char *stable_file; /* "" if it is the real one */
    bool is_add_on;          /* a plugin or a theme, which answers for all that it calls */
    bool is_client;
    bool is_library; /* not written for this site, even if a plugin bundles it */
} owner_t;

typedef struct {
    const owner_t *owner; /* NULL if there is no such frame */
    xp_stack_t stack;
} place_t;

typedef struct {
    place_t charged; /* the frame whose component answers for the stack */
    place_t own;     /* the innermost of the charged frames that is in no library */
} charge_t;

struct xp_attribution_t {
    const xp_trace_t *trace;
    const char *script; /* its stable path */
    xp_component_t core;
    xp_idmap_t owners; /* by the hash of a file's path */
    charge_t *charges; /* by stack */
    size_t charge_count;
};

/* Skip the site's own directory: /srv/themes/shop is not a theme. */
static const char *within_site(const char *file, const char *script)
{
    const char *content = strstr(file, "/wp-content/");
    size_t shared = 0;

    if (content != NULL) {
        return content + 1;
    }
    for (size_t i = 0; file[i] != '\0' && file[i] == script[i]; i++) {
        shared = file[i] == '/' ? i + 1 : shared;
    }
    return file + shared;
}

static bool is_client_segment(const char *segment, size_t length)
{
    /* Case matters here: Http/Requests holds an application's own code. */
    return xp_is_any_word(segment, length, CLIENT_SEGMENTS) || strncmp(segment, "http/", 5) == 0 ||
           strncmp(segment, "wp-includes/Requests/", 21) == 0 ||
           strncmp(segment, "class-wp-http", 13) == 0 ||
           strncmp(segment, "wp-includes/cache.php", 21) == 0;
}

static void name_add_on(owner_t *owner, const char *kind, const char *name, apr_pool_t *pool)
{
    size_t length = strcspn(name, "/");

    if (name[length] == '\0' && length > 4 && strcmp(name + length - 4, ".php") == 0) {
        length -= 4;
    }
    owner->component = (xp_component_t){apr_pstrmemdup(pool, name, length), kind};
    owner->is_add_on = true;
}

static void name_package(owner_t *owner, const char *name, apr_pool_t *pool)
{
    const char *slash = strchr(name, '/');
    const char *end = slash != NULL ? strchr(slash + 1, '/') : NULL;

    /* vendor/composer/ClassLoader.php is the autoloader, and no package. */
    if (end != NULL) {
        owner->component = (xp_component_t){apr_pstrmemdup(pool, name, end - name), "package"};
    }
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes != NULL &&
           (text[0] != (*prefixes)[0] || strncmp(text, *prefixes, strlen(*prefixes)) != 0)) {
        prefixes++;
    }
    return *prefixes != NULL;
}

/* Laravel keeps the site's own copies of a package's views in views/vendor. */
static bool is_vendor_segment(const char *path, const char *segment, size_t length)
{
    return xp_is_word(segment, length, "vendor") &&
           !(segment - path >= 6 && strncmp(segment - 6, "views/", 6) == 0);
}

/* The outermost match wins, so a plugin answers for the packages that it bundles. */
static owner_t *classify(const xp_attribution_t *attribution, const char *real_file)
{
    apr_pool_t *pool = attribution->trace->pool;
    owner_t *owner = apr_pcalloc(pool, sizeof *owner);
    const char *file = xp_stable_paths(attribution->trace, real_file);

    owner->stable_file = file != real_file ? file : "";
    const char *path = within_site(file, attribution->script);
    const char *system = strstr(file, SYSTEM_LIBRARIES);

    owner->is_library = starts_with_any(path, GENERATED_PATHS);
    if (system != NULL && strstr(attribution->script, SYSTEM_LIBRARIES) == NULL) {
        path = system + strlen(SYSTEM_LIBRARIES);
        owner->component =
            (xp_component_t){apr_pstrmemdup(pool, path, strcspn(path, "/.")), "package"};
        owner->is_library = true;
    }
    for (const char *at = path;;) {
        size_t length = strcspn(at, "/");
        const char *next = at + length + 1;

        owner->is_client |= is_client_segment(at, length);
        if (at[length] == '\0') {
            break;
        }
        owner->is_library |= is_vendor_segment(path, at, length);
        if (owner->component.name == NULL) {
            bool is_plugin = xp_is_any_word(at, length, PLUGIN_DIRECTORIES);
            /* Only WordPress has plugins of one file; elsewhere that is the core's own code. */
            bool names_one = strchr(next, '/') != NULL || strstr(file, "/wp-content/") != NULL;

            if (names_one && (is_plugin || xp_is_any_word(at, length, THEME_DIRECTORIES))) {
                name_add_on(owner, is_plugin ? "plugin" : "theme", next, pool);
            } else if (is_vendor_segment(path, at, length)) {
                name_package(owner, next, pool);
            } else if (xp_is_word(at, length, "includes") || xp_is_word(at, length, "src")) {
                owner->component = attribution->core;
            }
        }
        at = next;
    }
    if (owner->component.name == NULL) {
        owner->component = attribution->core;
    }
    return owner;
}

static const owner_t *owner_of(xp_attribution_t *attribution, const char *file)
{
    uint64_t *slot = xp_idmap_slot(&attribution->owners, xp_hash_text(file, 0));

    if (*slot == 0) {
        *slot = (uintptr_t)classify(attribution, file);
    }
    return (const owner_t *)(uintptr_t)*slot;
}

/* Whether a frame of `callee` takes the charge over from the stack that called it. */
static bool takes_over(const owner_t *callee, const owner_t *caller)
{
    if (caller == NULL) {
        return true;
    }
    if (callee->is_add_on) {
        return !callee->is_client || strcmp(callee->component.name, caller->component.name) != 0;
    }
    return !caller->is_add_on && !callee->is_client;
}

/* @param function the name of the frame at `place`, which the stack of `charge` calls */
static charge_t descend(charge_t charge, place_t place, const char *function)
{
    const owner_t *owner = place.owner;

    if (!takes_over(owner, charge.charged.owner)) {
        return charge;
    }
    charge.charged = place;
    if (!owner->is_library) {
        charge.own = place;
    } else if (charge.own.owner != NULL &&
               (owner->is_add_on
                    ? strcmp(owner->component.name, charge.own.owner->component.name) != 0
                    : starts_with_any(function, KERNELS))) {
        charge.own.owner = NULL;
    }
    return charge;
}

static place_t place_to_name(charge_t charge)
{
    return charge.own.owner != NULL ? charge.own : charge.charged;
}

static xp_component_t core_of(const xp_trace_t *trace)
{
    for (int i = 0; i < trace->frames->nelts; i++) {
        const char *rest = strstr(XP_AT(trace->frames, i, xp_trace_frame_t)->file, "/wp-");

        if (rest != NULL && (strstr(rest, "/wp-includes/") || strstr(rest, "/wp-load.php"))) {
            return (xp_component_t){"wordpress", "core"};
        }
    }
    return (xp_component_t){"application", "core"};
}

xp_attribution_t *xp_attribution_create(const xp_trace_t *trace)
{
    xp_attribution_t *attribution = apr_palloc(trace->pool, sizeof *attribution);

    attribution->trace = trace;
    attribution->script = xp_stable_paths(trace, trace->script);
    attribution->core = core_of(trace);
    xp_idmap_init(&attribution->owners, trace->pool);
    attribution->charge_count = (size_t)trace->nodes->nelts;
    attribution->charges =
        apr_pcalloc(trace->pool, attribution->charge_count * sizeof *attribution->charges);

    const owner_t **by_frame =
        apr_pcalloc(trace->pool, (size_t)trace->frames->nelts * sizeof(const owner_t *));

    for (xp_stack_t stack = 1; stack < attribution->charge_count; stack++) {
        const owner_t **owner = &by_frame[XP_AT(trace->nodes, stack, xp_trace_node_t)->frame];
        const xp_trace_frame_t *frame = xp_trace_stack_frame(trace, stack);
        charge_t charge = attribution->charges[xp_trace_stack_parent(trace, stack)];

        if (frame->file[0] != '\0') {
            *owner = *owner != NULL ? *owner : owner_of(attribution, frame->file);
            charge = descend(charge, (place_t){*owner, stack}, frame->name);
        }
        attribution->charges[stack] = charge;
    }
    return attribution;
}

static charge_t charge_of(const xp_attribution_t *attribution, xp_stack_t stack)
{
    return attribution->charges[stack < attribution->charge_count ? stack : XP_STACK_NONE];
}

static xp_code_location_t locate(const xp_trace_frame_t *frame, const owner_t *owner)
{
    return (xp_code_location_t){frame->name, frame->file, owner->component.name, frame->line,
                                owner->stable_file};
}

xp_code_location_t xp_attribution_frame(xp_attribution_t *attribution,
                                        const xp_trace_frame_t *frame)
{
    return locate(frame, owner_of(attribution, frame->file));
}

xp_code_location_t xp_attribution_location(const xp_attribution_t *attribution, xp_stack_t stack)
{
    place_t place = place_to_name(charge_of(attribution, stack));

    return place.owner != NULL
               ? locate(xp_trace_stack_frame(attribution->trace, place.stack), place.owner)
               : XP_LOCATION_UNKNOWN;
}

const xp_component_t *xp_attribution_component(const xp_attribution_t *attribution,
                                               xp_stack_t stack)
{
    const owner_t *owner = place_to_name(charge_of(attribution, stack)).owner;

    return owner != NULL ? &owner->component : NULL;
}

const xp_component_t *xp_attribution_runner(const xp_attribution_t *attribution, xp_stack_t stack)
{
    const owner_t *owner = charge_of(attribution, stack).charged.owner;

    return owner != NULL ? &owner->component : NULL;
}

const xp_component_t *xp_attribution_error(xp_code_location_t *location,
                                           xp_attribution_t *attribution,
                                           const xp_trace_error_t *error)
{
    /* The error's place counts as one more frame, which no stack has. */
    const xp_stack_t beyond = (xp_stack_t)attribution->charge_count;
    charge_t charge = charge_of(attribution, error->stack);

    *location = xp_attribution_location(attribution, error->stack);
    if (error->file[0] != '\0' && strcmp(error->file, location->file) != 0) {
        const owner_t *raiser = owner_of(attribution, error->file);

        charge = descend(charge, (place_t){raiser, beyond}, "");
        if (place_to_name(charge).stack == beyond) {
            *location = locate(&(xp_trace_frame_t){"", error->file, error->line, 0}, raiser);
        }
    } else if (error->file[0] != '\0') {
        location->line = error->line;
    }

    const owner_t *owner = place_to_name(charge).owner;
    return owner != NULL ? &owner->component : NULL;
}

json_t *xp_json_add_location(json_t *object, const xp_code_location_t *location)
{
    json_object_set_new(object, "function", xp_json_text(location->function));
    json_object_set_new(object, "file", xp_json_text(location->file));
    json_object_set_new(object, "line", json_integer(location->line));
    json_object_set_new(object, "component", xp_json_text(location->component));
    return object;
}
