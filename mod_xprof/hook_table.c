/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/hook_table.h"

#include <apr_strings.h>
#include <http_protocol.h>
#include <http_request.h>

/** The shape of every ap_LINK_*_t. */
typedef struct {
    xp_hook_function_t *function;
    const char *source_file;
    const char *const *predecessors;
    const char *const *successors;
    int order;
} link_t;

_Static_assert(sizeof(link_t) == sizeof(ap_LINK_handler_t), "APR changed its hook entries");

typedef struct {
    const char *name;
    apr_array_header_t *(*links)(void);
    int arity;
    bool has_result;
    bool is_early;
} hook_t;

#define HOOK(name) #name, ap_hook_get_##name

static const hook_t hooks[] = {
    {HOOK(post_read_request), 1, true, true},
    {HOOK(quick_handler), 2, true, true},
#if AP_MODULE_MAGIC_AT_LEAST(20120211, 96)
    {HOOK(pre_translate_name), 1, true, true},
#endif
    {HOOK(translate_name), 1, true, true},
    {HOOK(map_to_storage), 1, true, true},
    {HOOK(header_parser), 1, true, false},
    {HOOK(access_checker), 1, true, false},
    {HOOK(access_checker_ex), 1, true, false},
    {HOOK(check_user_id), 1, true, false},
    {HOOK(auth_checker), 1, true, false},
    {HOOK(type_checker), 1, true, false},
    {HOOK(fixups), 1, true, false},
    {HOOK(insert_filter), 1, false, false},
    {HOOK(handler), 1, true, false},
    {HOOK(log_transaction), 1, true, false},
};

static const char *module_name(const char *source_file, apr_pool_t *pool)
{
    return apr_pstrndup(pool, source_file, strcspn(source_file, "."));
}

static int count_from(const apr_array_header_t *links, const char *source_file)
{
    int count = 0;

    for (int i = 0; i < links->nelts; i++) {
        const char *other = APR_ARRAY_IDX(links, i, link_t).source_file;

        count += other && strcmp(other, source_file) == 0;
    }
    return count;
}

apr_array_header_t *xp_hook_entries(apr_pool_t *pool)
{
    apr_array_header_t *entries = apr_array_make(pool, 128, sizeof(xp_hook_entry_t));

    for (const hook_t *hook = hooks; hook < hooks + sizeof hooks / sizeof *hooks; hook++) {
        const apr_array_header_t *links = hook->links();

        for (int i = 0; links && i < links->nelts; i++) {
            link_t *link = &APR_ARRAY_IDX(links, i, link_t);

            if (link->source_file && strcmp(link->source_file, xprof_module.name) != 0) {
                APR_ARRAY_PUSH(entries, xp_hook_entry_t) = (xp_hook_entry_t){
                    {module_name(link->source_file, pool), hook->name, hook->arity},
                    &link->function,
                    hook->has_result,
                    count_from(links, link->source_file) > 1,
                    hook->is_early,
                };
            }
        }
    }
    return entries;
}

static bool is_listed(const apr_array_header_t *names, const xp_hook_name_t *name)
{
    for (int i = 0; i < names->nelts; i++) {
        const xp_hook_name_t *listed = &APR_ARRAY_IDX(names, i, xp_hook_name_t);

        if (listed->hook == name->hook && strcmp(listed->module, name->module) == 0) {
            return true;
        }
    }
    return false;
}

apr_array_header_t *xp_hook_names(apr_pool_t *pool)
{
    const apr_array_header_t *entries = xp_hook_entries(pool);
    apr_array_header_t *names = apr_array_make(pool, entries->nelts, sizeof(xp_hook_name_t));

    for (int i = 0; i < entries->nelts; i++) {
        const xp_hook_name_t *name = &APR_ARRAY_IDX(entries, i, xp_hook_entry_t).name;

        if (!is_listed(names, name)) {
            APR_ARRAY_PUSH(names, xp_hook_name_t) = *name;
        }
    }
    return names;
}
