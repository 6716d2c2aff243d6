/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/config.h"

#include <unistd.h>

#include <apr_lib.h>
#include <apr_strings.h>
#include <http_core.h>
#include <pcre2.h>

#include "engine/base/units.h"
#include "engine/store/address.h"
#include "engine/watch/alerts/receiver.h"
#include "mod_xprof/source_links.h"

#define MIN_RETENTION_BYTES (UINT64_C(1) << 20)

void *xp_config_create_dir(apr_pool_t *pool, char *path)
{
    (void)path;
    return apr_pcalloc(pool, sizeof(xp_dir_config_t));
}

void *xp_config_merge_dir(apr_pool_t *pool, void *base_config, void *add_config)
{
    const xp_dir_config_t *base = base_config;
    const xp_dir_config_t *add = add_config;
    xp_dir_config_t *merged =
        apr_pmemdup(pool, add->trace_mode == XP_TRACE_UNSET ? base : add, sizeof *merged);

    merged->section = xp_section_merge(&base->section, &add->section);
    merged->sites = add->sites ? add->sites : base->sites;
    merged->labels = add->labels ? add->labels : base->labels;

    /* The server's links may name other sites' directories and repositories. */
    merged->source_links = add->source_links || add->sites ? add->source_links : base->source_links;
    return merged;
}

void *xp_config_create_server(apr_pool_t *pool, server_rec *server)
{
    if (server->is_virtual) {
        return NULL; /* httpd then gives the virtual host the main server's configuration. */
    }
    xp_server_config_t *config = apr_pcalloc(pool, sizeof *config);
    xp_settings_init(&config->settings);
    return config;
}

static const char *expected(const cmd_parms *cmd, const char *what, const char *given)
{
    return apr_psprintf(cmd->pool, "%s takes %s, not \"%s\"", cmd->cmd->name, what, given);
}

static const char *copy_text(const cmd_parms *cmd, char *field, size_t size, const char *text)
{
    if (strlen(text) >= size) {
        return apr_psprintf(cmd->pool, "%s: \"%.32s...\" is longer than %" APR_SIZE_T_FMT " bytes",
                            cmd->cmd->name, text, size - 1);
    }
    /* Zero the rest too: the settings are hashed whole. */
    memset(field, 0, size);
    apr_cpystrn(field, text, size);
    return NULL;
}

static bool is_word(const char *text, const char *word)
{
    return ap_cstr_casecmp(text, word) == 0;
}

static const char *set_trace(cmd_parms *cmd, void *dir_config, const char *value)
{
    xp_dir_config_t *config = dir_config;

    config->trace_mode = is_word(value, "Off") ? XP_TRACE_OFF : XP_TRACE_SHARE;
    config->trace_share = is_word(value, "On") ? XP_SHARE_ALL : 0;
    if (is_word(value, "On") || is_word(value, "Off") ||
        xp_parse_share(&config->trace_share, value)) {
        return NULL;
    }
    return expected(cmd, "On, Off or a share from 0% to 100%", value);
}

/* The server-wide directives. Each is called with the number of arguments that it declares. */

static const char *set_state_dir(cmd_parms *cmd, xp_server_config_t *config, const char **args)
{
    char *path = args[0][0] ? ap_server_root_relative(cmd->temp_pool, args[0]) : NULL;
    apr_finfo_t info;

    if (!path) {
        return expected(cmd, "a directory's path", args[0]);
    }
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--) {
        path[end - 1] = '\0';
    }
    if (apr_stat(&info, path, APR_FINFO_TYPE, cmd->temp_pool) == APR_SUCCESS &&
        info.filetype != APR_DIR) {
        return apr_psprintf(cmd->pool, "XProfStateDir: %s is not a directory", path);
    }
    return copy_text(cmd, config->settings.state_dir, sizeof config->settings.state_dir, path);
}

static const char *set_slow(cmd_parms *cmd, xp_server_config_t *config, const char **args)
{
    if (!xp_parse_duration(&config->settings.slow_ns, args[0])) {
        return expected(cmd, "a time such as 500ms or 2s", args[0]);
    }
    return NULL;
}

static const char *set_interval(cmd_parms *cmd, xp_server_config_t *config, const char **args)
{
    uint64_t *interval = &config->settings.sample_interval_ns;

    if (!xp_parse_duration(interval, args[0]) || *interval < XP_MIN_SAMPLE_INTERVAL_NS ||
        *interval > XP_MAX_SAMPLE_INTERVAL_NS) {
        return expected(cmd, "a time from 1ms to 1s", args[0]);
    }
    return NULL;
}

static const char *set_retention(cmd_parms *cmd, xp_server_config_t *config, const char **args)
{
    xp_settings_t *settings = &config->settings;
    uint64_t age;

    if (!xp_parse_size(&settings->retention_bytes, args[0]) ||
        settings->retention_bytes < MIN_RETENTION_BYTES) {
        return expected(cmd, "first a size of at least 1M, such as 500M or 2G", args[0]);
    }
    if (!xp_parse_duration(&age, args[1]) || age < XP_NS_PER_SECOND) {
        return expected(cmd, "second an age of at least 1s, such as 12h or 7d", args[1]);
    }
    settings->retention_seconds = age / XP_NS_PER_SECOND;
    return NULL;
}

static const char *add_pattern(cmd_parms *cmd, char (*patterns)[XP_PATTERN_SIZE], uint32_t *count,
                               const char *pattern)
{
    PCRE2_UCHAR cause[128];
    PCRE2_SIZE offset;
    int error;

    if (*count == XP_MAX_REDACT_PATTERNS) {
        return apr_psprintf(cmd->pool, "%s may occur at most %d times; join some with |",
                            cmd->cmd->name, XP_MAX_REDACT_PATTERNS);
    }
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_CASELESS,
                                     &error, &offset, NULL);
    if (!code) {
        (void)pcre2_get_error_message(error, cause, sizeof cause);
        return apr_psprintf(cmd->pool, "%s: %s at offset %" APR_SIZE_T_FMT " of \"%s\"",
                            cmd->cmd->name, (const char *)cause, offset, pattern);
    }
    pcre2_code_free(code);
    return copy_text(cmd, patterns[(*count)++], XP_PATTERN_SIZE, pattern);
}

static const char *add_redaction(cmd_parms *cmd, xp_server_config_t *config, const char **args)
{
    return add_pattern(cmd, config->settings.redact, &config->settings.redact_count, args[0]);
}

static const char *add_keep(cmd_parms *cmd, xp_server_config_t *config, const char **args)
{
    return add_pattern(cmd, config->settings.keep, &config->settings.keep_count, args[0]);
}

static const char *set_mask_sql(cmd_parms *cmd, xp_server_config_t *config, const char **args)
{
    config->settings.mask_all_sql = is_word(args[0], "All");
    if (!config->settings.mask_all_sql && !is_word(args[0], "Writes")) {
        return expected(cmd, "Writes or All", args[0]);
    }
    return NULL;
}

static const char *set_call_graph(cmd_parms *cmd, xp_server_config_t *config, const char **args)
{
    config->settings.call_graph_share = 0;
    if (!is_word(args[0], "Off") && !xp_parse_share(&config->settings.call_graph_share, args[0])) {
        return expected(cmd, "Off or a share from 0% to 100%", args[0]);
    }
    return NULL;
}

static const char *add_propagation(cmd_parms *cmd, xp_server_config_t *config, const char **args)
{
    xp_settings_t *settings = &config->settings;
    const ap_regex_t *host =
        ap_pregcomp(cmd->temp_pool,
                    "^((\\*\\.)?[\\w-]+(\\.[\\w-]+)*|\\[[[:xdigit:]:.]+\\])(:[1-9]\\d{0,4})?$", 0);

    if (ap_regexec(host, args[0], 0, NULL, 0) != 0) {
        return expected(cmd, "hosts such as api.example.com, *.example.com or 10.0.0.7:8080",
                        args[0]);
    }
    if (settings->propagate_count == XP_MAX_PROPAGATE_HOSTS) {
        return apr_psprintf(cmd->pool, "XProfPropagate takes at most %d hosts",
                            XP_MAX_PROPAGATE_HOSTS);
    }
    return copy_text(cmd, settings->propagate[settings->propagate_count++],
                     sizeof settings->propagate[0], args[0]);
}

static bool is_label_key(const char *key)
{
    const char *at = key;

    while (apr_isalnum(*at) || *at == '_' || *at == '-' || *at == '.') {
        at++;
    }
    return at > key && *at == '\0';
}

static const char *set_server_label(cmd_parms *cmd, const char *key, const char *value)
{
    xp_server_config_t *config = ap_get_module_config(cmd->server->module_config, &xprof_module);
    xp_settings_t *settings = &config->settings;
    xp_label_setting_t *label = settings->labels;

    while (label < settings->labels + settings->label_count && strcmp(label->key, key) != 0) {
        label++;
    }
    if (label == settings->labels + XP_MAX_LABELS) {
        return apr_psprintf(cmd->pool, "XProfLabel takes at most %d keys", XP_MAX_LABELS);
    }
    if (strcmp(key, "host") == 0) {
        (void)copy_text(cmd, settings->host, sizeof settings->host, value);
    }
    settings->label_count += label == settings->labels + settings->label_count;
    (void)copy_text(cmd, label->key, sizeof label->key, key);
    return copy_text(cmd, label->value, sizeof label->value, value);
}

static const char *set_site_label(cmd_parms *cmd, xp_dir_config_t *config, const char *key,
                                  const char *value)
{
    if (strcmp(key, "host") == 0) {
        return "XProfLabel host names the machine, so it cannot be in a virtual host";
    }
    config->labels = config->labels ? config->labels : apr_table_make(cmd->pool, 4);
    apr_table_setn(config->labels, key, value);
    return apr_table_elts(config->labels)->nelts > XP_MAX_LABELS
               ? apr_psprintf(cmd->pool, "XProfLabel takes at most %d keys", XP_MAX_LABELS)
               : NULL;
}

static const char *set_label(cmd_parms *cmd, void *dir_config, const char *key, const char *value)
{
    const char *error = ap_check_cmd_context(cmd, NOT_IN_DIR_CONTEXT);
    xp_label_setting_t label;

    error = error || is_label_key(key)
                ? error
                : expected(cmd, "a key of letters, digits, '_', '-' and '.'", key);
    error = error ? error : copy_text(cmd, label.key, sizeof label.key, key);
    error = error ? error : copy_text(cmd, label.value, sizeof label.value, value);
    if (error) {
        return error;
    }
    return cmd->server->is_virtual ? set_site_label(cmd, dir_config, key, value)
                                   : set_server_label(cmd, key, value);
}

typedef const char *setter_t(cmd_parms *cmd, xp_server_config_t *config, const char **args);

static const char *set_two(cmd_parms *cmd, void *dir_config, const char *first, const char *second)
{
    const char *error = ap_check_cmd_context(cmd, GLOBAL_ONLY);
    const char *args[] = {first, second};
    setter_t *set = (setter_t *)cmd->info;

    (void)dir_config;
    return error ? error
                 : set(cmd, ap_get_module_config(cmd->server->module_config, &xprof_module), args);
}

static const char *set_one(cmd_parms *cmd, void *dir_config, const char *value)
{
    return set_two(cmd, dir_config, value, NULL);
}

static const char *set_store(cmd_parms *cmd, void *dir_config, int count, char *const args[])
{
    xp_server_config_t *config = ap_get_module_config(cmd->server->module_config, &xprof_module);
    const char *error = ap_check_cmd_context(cmd, GLOBAL_ONLY);
    xp_cluster_address_t *cluster = apr_palloc(cmd->pool, sizeof *cluster);
    xp_problem_t problem;

    (void)dir_config;
    if (error) {
        return error;
    }
    if (!xp_cluster_address_parse(cluster, &problem, args, count, cmd->pool)) {
        return apr_pstrcat(cmd->pool, "XProfStore: ", problem.message, NULL);
    }
    if (cluster->ca_file && access(cluster->ca_file, R_OK) != 0) {
        return apr_pstrcat(cmd->pool, "XProfStore: cannot read ", cluster->ca_file, NULL);
    }
    config->cluster = cluster;
    return NULL;
}

static const char *add_receiver(cmd_parms *cmd, void *dir_config, int count, char *const args[])
{
    xp_server_config_t *config = ap_get_module_config(cmd->server->module_config, &xprof_module);
    const char *error = ap_check_cmd_context(cmd, GLOBAL_ONLY);
    xp_problem_t problem;

    (void)dir_config;
    if (error) {
        return error;
    }
    if (!config->receivers) {
        config->receivers = apr_array_make(cmd->pool, 1, sizeof(xp_receiver_t));
    }
    if (config->receivers->nelts == XP_MAX_RECEIVERS) {
        return "XProfAlert may occur at most " APR_STRINGIFY(XP_MAX_RECEIVERS) " times";
    }
    return xp_receiver_parse(apr_array_push(config->receivers), &problem, args, count, cmd->pool)
               ? NULL
               : apr_pstrcat(cmd->pool, "XProfAlert: ", problem.message, NULL);
}

const command_rec xp_directives[] = {
    AP_INIT_TAKE1("XProfStateDir", set_one, (void *)set_state_dir, RSRC_CONF,
                  "the directory of the store and of results"),
    AP_INIT_TAKE1("XProfTrace", set_trace, NULL, RSRC_CONF | ACCESS_CONF,
                  "On, Off, or the share of requests to trace, such as 10%"),
    AP_INIT_TAKE1("XProfSlow", set_one, (void *)set_slow, RSRC_CONF,
                  "the time from which a request counts as slow"),
    AP_INIT_TAKE1("XProfSampleInterval", set_one, (void *)set_interval, RSRC_CONF,
                  "the wall time between a trace's samples"),
    AP_INIT_TAKE2("XProfRetention", set_two, (void *)set_retention, RSRC_CONF,
                  "the store's greatest size and age, such as 1G 7d"),
    AP_INIT_TAKE1("XProfRedact", set_one, (void *)add_redaction, RSRC_CONF,
                  "a regular expression for more names whose values are never stored"),
    AP_INIT_TAKE1("XProfKeep", set_one, (void *)add_keep, RSRC_CONF,
                  "a regular expression for names whose values are stored although they look "
                  "personal or random"),
    AP_INIT_TAKE1("XProfMaskSQL", set_one, (void *)set_mask_sql, RSRC_CONF,
                  "Writes or All: which SQL literals are masked"),
    AP_INIT_TAKE1("XProfCallGraph", set_one, (void *)set_call_graph, RSRC_CONF,
                  "Off, or the share of PHP requests that get a call graph, such as 1%"),
    AP_INIT_ITERATE("XProfPropagate", set_one, (void *)add_propagation, RSRC_CONF,
                    "the hosts whose calls get a traceparent header"),
    AP_INIT_TAKE2("XProfLabel", set_label, NULL, RSRC_CONF,
                  "a key and a value to put on traces and call graphs"),
    AP_INIT_ITERATE("XProfSites", xp_sites_add, NULL, ACCESS_CONF,
                    "the ServerName of each virtual host whose data this section serves"),
    AP_INIT_TAKE12("XProfSourceLink", xp_source_links_add, NULL, RSRC_CONF | ACCESS_CONF,
                   "a URL with {file}, {line} or {release}, and the directory of its files"),
    AP_INIT_TAKE_ARGV("XProfAlert", add_receiver, NULL, RSRC_CONF,
                      "the URL to which incidents are announced, and format=, link=, from= or to="),
    AP_INIT_TAKE_ARGV("XProfStore", set_store, NULL, RSRC_CONF,
                      "the URLs of an OpenSearch cluster's nodes, and prefix=, shards= or ca="),

    /* Other modules' directives, with the same syntax and scope: see mount.h. */
    AP_INIT_TAKE1("SetHandler", xp_mount_note_handler, NULL, OR_FILEINFO, "a handler's name"),
    AP_INIT_RAW_ARGS("Require", xp_mount_note_require, NULL, OR_AUTHCFG, "who may have access"),
    {NULL},
};
