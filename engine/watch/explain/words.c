/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/explain/words.h"

#include <string.h>

#include <apr_strings.h>
#include <apr_time.h>

#include "engine/base/text.h"
#include "engine/watch/records/view.h"

#define BRIEF_SIZE 160

const char *xp_words_duration(int64_t duration_us, apr_pool_t *pool)
{
    double seconds = (double)duration_us / XP_SECOND;

    if (duration_us >= 2 * XP_HOUR) {
        return apr_psprintf(pool, "%.0f hours", seconds / 3600);
    }
    if (duration_us >= 2 * XP_MINUTE) {
        return apr_psprintf(pool, "%.0f minutes", seconds / 60);
    }
    if (duration_us >= XP_SECOND) {
        return apr_psprintf(pool, seconds < 10 ? "%.2f s" : "%.0f s", seconds);
    }
    return apr_psprintf(pool, seconds < 0.01 ? "%.1f ms" : "%.0f ms", seconds * 1000);
}

const char *xp_words_share(double share, apr_pool_t *pool)
{
    return apr_psprintf(pool, share > 0 && share < 0.1 ? "%.1f%%" : "%.0f%%", 100 * share);
}

const char *xp_words_clock(int64_t time_us, apr_pool_t *pool)
{
    apr_time_exp_t time;

    apr_time_exp_gmt(&time, time_us);
    return apr_psprintf(pool, "%02d:%02d UTC", time.tm_hour, time.tm_min);
}

const char *xp_words_place(const json_t *cause, apr_pool_t *pool)
{
    const char *function = xp_json_string_at(cause, "function");
    const char *path = xp_json_string_at(cause, "file");
    const char *file = strrchr(path, '/') != NULL ? strrchr(path, '/') + 1 : path;

    /* A file's own code is named after the file. */
    bool has_name = function[0] != '\0' && strstr(function, file) == NULL;

    return file[0] == '\0'
               ? xp_words_brief(function, pool)
               : apr_psprintf(pool, "%s%s%s:%" APR_INT64_T_FMT,
                              has_name ? xp_words_brief(function, pool) : "", has_name ? ", " : "",
                              xp_words_brief(file, pool), xp_json_number_at(cause, "line"));
}

const char *xp_words_count(int64_t count, const char *one, const char *many, apr_pool_t *pool)
{
    return apr_psprintf(pool, "%" APR_INT64_T_FMT " %s", count, count == 1 ? one : many);
}

const char *xp_words_brief(const char *text, apr_pool_t *pool)
{
    char *brief = apr_palloc(pool, BRIEF_SIZE);

    xp_text_copy(brief, BRIEF_SIZE, text, strlen(text));
    return brief;
}

const char *xp_words_after_deploy(const json_t *deploy, apr_pool_t *pool)
{
    return deploy == NULL
               ? ""
               : apr_psprintf(pool, " after %s at %s", xp_json_string_at(deploy, "description"),
                              xp_words_clock(xp_record_time(deploy, "time"), pool));
}
