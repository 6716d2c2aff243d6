/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/checkpoint.h"

#include <string.h>

#include <apr_file_io.h>
#include <apr_strings.h>

#include "engine/base/file.h"
#include "engine/profile/archive.h"

/* The file is the session's record, then the profile's archive. */
static const char *path_of(const xp_settings_t *settings, apr_pool_t *pool)
{
    return apr_pstrcat(pool, settings->state_dir, "/running-session", NULL);
}

apr_status_t xp_checkpoint_save(const xp_settings_t *settings, const xp_session_t *session,
                                const xp_profile_t *profile, apr_pool_t *scratch)
{
    const char *path = path_of(settings, scratch);
    xp_buffer_t *content = xp_buffer_create(scratch);

    xp_buffer_append(content, session, sizeof(*session));
    xp_profile_pack(content, profile, scratch);
    if (content->failed) {
        return APR_ENOSPC;
    }
    return xp_file_replace(path, apr_pstrcat(scratch, path, ".draft", NULL), content->data,
                           content->length, scratch);
}

xp_profile_t *xp_checkpoint_load(const xp_settings_t *settings, const xp_session_t *session,
                                 apr_pool_t *pool)
{
    xp_file_content_t content;
    xp_session_t saved;
    xp_profile_t *profile;

    if (xp_file_read(&content, path_of(settings, pool), XP_BUFFER_MAX, pool) != APR_SUCCESS ||
        content.length < sizeof(saved)) {
        return NULL;
    }
    memcpy(&saved, content.data, sizeof(saved));
    if (saved.number != session->number || saved.start != session->start ||
        xp_profile_unpack(&profile, (const char *)content.data + sizeof(saved),
                          content.length - sizeof(saved), pool) != APR_SUCCESS) {
        return NULL;
    }
    return profile;
}

void xp_checkpoint_remove(const xp_settings_t *settings, apr_pool_t *scratch)
{
    apr_file_remove(path_of(settings, scratch), scratch);
}
