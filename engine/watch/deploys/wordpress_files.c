/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/deploys/wordpress_files.h"

#include <string.h>

#include <apr_file_info.h>
#include <apr_strings.h>

#include "engine/base/file.h"
#include "engine/base/hash.h"
#include "engine/watch/records/view.h"

/* WordPress itself looks no further for a header. */
#define HEADER_BYTES 8192

#define MAX_ENTRIES 1000
#define MAX_MAIN_FILE_TRIES 30
#define MAX_VERSION 32
#define VERSION_BYTES "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.+-_"

typedef struct {
    json_t *parts;
    json_t *changed_us;
    apr_pool_t *scratch;
} reading_t;

/* A header starts a line, after any comment marks. @return its value, or NULL */
static const char *find_header(const char *text, const char *name)
{
    for (const char *line = text; *line != '\0'; line += strspn(line, "\r\n")) {
        line += strspn(line, " \t");
        line += strncmp(line, "<?php", 5) == 0 ? 5 : 0;
        line += strspn(line, " \t/*#@");
        if (strncasecmp(line, name, strlen(name)) == 0) {
            return line + strlen(name);
        }
        line += strcspn(line, "\r\n");
    }
    return NULL;
}

/* @return false if the file lacks the mark of a main file */
static bool add_part(const reading_t *reading, const char *key, const char *name, const char *path,
                     const char *mark, const char *version_header)
{
    apr_pool_t *scratch = reading->scratch;
    xp_file_content_t content;
    apr_finfo_t info = {0};

    if (xp_file_read(&content, path, HEADER_BYTES, scratch) != APR_SUCCESS) {
        return false;
    }
    const char *text = apr_pstrmemdup(scratch, content.data, content.length);

    text += strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    if (find_header(text, mark) == NULL) {
        return false;
    }
    const char *version = find_header(text, version_header);

    version = version != NULL ? version + strspn(version, " \t='\"") : "";

    size_t length = strspn(version, VERSION_BYTES);
    json_object_set_new(
        reading->parts, key,
        json_pack("{so ss# so}", "name", xp_json_text(name), "version", version,
                  (int)(length <= MAX_VERSION ? length : 0), "stamp",
                  xp_json_key(xp_hash_bytes(content.data, content.length, content.file_size))));
    (void)apr_stat(&info, path, APR_FINFO_CTIME, scratch);
    json_object_set_new(reading->changed_us, key, json_integer(info.ctime));
    return true;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* @return the names that are not hidden, or NULL if the directory cannot be read */
static apr_array_header_t *list(const char *path, apr_pool_t *pool)
{
    apr_array_header_t *names = apr_array_make(pool, 16, sizeof(const char *));
    apr_finfo_t entry;
    apr_dir_t *directory;

    if (apr_dir_open(&directory, path, pool) != APR_SUCCESS) {
        return NULL;
    }
    while (names->nelts < MAX_ENTRIES &&
           apr_dir_read(&entry, APR_FINFO_NAME, directory) == APR_SUCCESS) {
        if (entry.name[0] != '.') {
            APR_ARRAY_PUSH(names, const char *) = apr_pstrdup(pool, entry.name);
        }
    }
    apr_dir_close(directory);
    return names;
}

static bool add_plugin_file(const reading_t *reading, const char *key, const char *name,
                            const char *path)
{
    return add_part(reading, key, name, path, "Plugin Name:", "Version:");
}

/* The main file is usually named after the plugin, but may be any at its top. */
static void add_plugin(const reading_t *reading, const char *key, const char *name,
                       const char *path)
{
    apr_pool_t *pool = reading->scratch;

    if (ends_with(name, ".php")) {
        add_plugin_file(reading, key, apr_pstrndup(pool, name, strlen(name) - 4), path);
        return;
    }
    if (add_plugin_file(reading, key, name, apr_pstrcat(pool, path, "/", name, ".php", NULL))) {
        return;
    }
    const apr_array_header_t *files = list(path, pool);
    int tries = 0;

    for (int i = 0; files != NULL && i < files->nelts && tries < MAX_MAIN_FILE_TRIES; i++) {
        const char *file = APR_ARRAY_IDX(files, i, const char *);

        tries += ends_with(file, ".php");
        if (ends_with(file, ".php") &&
            add_plugin_file(reading, key, name, apr_pstrcat(pool, path, "/", file, NULL))) {
            return;
        }
    }
}

static bool add_folder(const reading_t *reading, const char *content, const char *folder,
                       apr_pool_t *pool)
{
    const apr_array_header_t *names = list(apr_pstrcat(pool, content, "/", folder, NULL), pool);

    for (int i = 0; names != NULL && i < names->nelts; i++) {
        const char *name = APR_ARRAY_IDX(names, i, const char *);
        const char *key = apr_pstrcat(pool, folder, "/", name, NULL);
        const char *path = apr_pstrcat(pool, content, "/", key, NULL);

        if (strcmp(folder, "themes") == 0) {
            add_part(reading, key, name, apr_pstrcat(pool, path, "/style.css", NULL),
                     "Theme Name:", "Version:");
        } else {
            add_plugin(reading, key, name, path);
        }
        apr_pool_clear(reading->scratch);
    }
    return names != NULL;
}

json_t *xp_wordpress_read(json_t *changed_us, const char *directory, apr_pool_t *pool)
{
    reading_t reading = {xp_json_keep(json_object(), pool), changed_us, NULL};
    bool is_read;

    apr_pool_create(&reading.scratch, pool);
    if (ends_with(directory, "/wp-includes")) {
        is_read = add_part(&reading, "core", "WordPress",
                           apr_pstrcat(pool, directory, "/version.php", NULL), "$wp_version",
                           "$wp_version");
    } else {
        is_read = add_folder(&reading, directory, "plugins", pool);
        is_read |= add_folder(&reading, directory, "mu-plugins", pool);
        is_read |= add_folder(&reading, directory, "themes", pool);
    }
    return is_read ? reading.parts : NULL;
}
