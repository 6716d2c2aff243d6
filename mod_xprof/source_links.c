/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/source_links.h"

#include <apr_strings.h>

#include "mod_xprof/config.h"

typedef struct {
    const char *template;
    const char *root;
} source_link_t;

static bool matches(const char *pattern, const char *text, apr_pool_t *pool)
{
    return ap_regexec(ap_pregcomp(pool, pattern, AP_REG_ICASE), text, 0, NULL, 0) == 0;
}

static const char *find_problem(const char *template, const char *root, apr_pool_t *pool)
{
    /* A file's name must not be able to choose the scheme, or become a script. */
    if (!matches("^(?!javascript:|data:|vbscript:)[a-z][a-z0-9+.-]*:", template, pool)) {
        return "the template must be a URL, such as vscode://file{file}:{line}";
    }
    if (!matches("^([^{}]|(?-i)\\{(file|line|release)\\})*$", template, pool)) {
        return "only {file}, {line} and {release} may stand in braces";
    }
    if (strstr(template, "{file}") == NULL) {
        return "the template lacks {file}";
    }
    return root[0] == '\0' || root[0] == '/' ? NULL : "the directory must start with /";
}

const char *xp_source_links_add(cmd_parms *cmd, void *dir_config, const char *template,
                                const char *root)
{
    xp_dir_config_t *config = dir_config;
    source_link_t link = {template, root ? root : ""};
    const char *problem = find_problem(link.template, link.root, cmd->temp_pool);

    if (problem) {
        return apr_pstrcat(cmd->pool, "XProfSourceLink: ", problem, NULL);
    }
    if (!config->source_links) {
        config->source_links = apr_array_make(cmd->pool, 1, sizeof link);
    }
    APR_ARRAY_PUSH(config->source_links, source_link_t) = link;
    return NULL;
}

json_t *xp_source_links_json(const request_rec *r)
{
    const apr_array_header_t *links = xp_dir_config(r)->source_links;
    json_t *list = json_array();

    for (int i = 0; links && i < links->nelts; i++) {
        const source_link_t *link = &APR_ARRAY_IDX(links, i, source_link_t);

        json_array_append_new(list, json_pack("{so so}", "template", xp_json_text(link->template),
                                              "root", xp_json_text(link->root)));
    }
    return list;
}
