/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_shm.h>

#include "engine/base/hash.h"

#define MAGIC UINT64_C(0x0a666f7270785f6d)
#define PAGE ((size_t)4096)
#define COLLECTOR_SILENCE_NS (3 * XP_NS_PER_SECOND)

/* APR puts its own few bytes first, so the segment starts at the mapping's second page. */
#define MAPPED_SIZE (PAGE + XP_REGIONS_END)

_Static_assert(sizeof(xp_segment_t) <= XP_HEADER_SIZE, "the header outgrew its region");

static xp_segment_t *segment_in(const apr_shm_t *shm)
{
    char *base = apr_shm_baseaddr_get(shm);

    return (xp_segment_t *)(base + (PAGE - (uintptr_t)base % PAGE));
}

/** APR neither tells the file behind a segment nor sets its owner, but the kernel names it. */
static int open_backing_file(const xp_segment_t *segment)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[PATH_MAX + 128];
    int file = -1;

    if (!maps) {
        return -1;
    }
    errno = ENOENT;
    while (fgets(line, sizeof line, maps)) {
        char *path = strchr(line, '/');

        if (path && strtoull(line, NULL, 16) == (uintptr_t)segment - PAGE) {
            path[strcspn(path, "\n")] = '\0';
            file = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
            break;
        }
    }
    int cause = errno;
    (void)fclose(maps);
    errno = cause;
    return file;
}

static apr_status_t share_file(int file, gid_t group)
{
    struct stat status;

    if (fstat(file, &status) != 0) {
        return errno;
    }
    if (status.st_uid != geteuid()) {
        return APR_EACCES;
    }
    return fchown(file, (uid_t)-1, group) == 0 && fchmod(file, 0660) == 0 ? APR_SUCCESS : errno;
}

apr_status_t xp_segment_share(const xp_segment_t *segment, gid_t group)
{
    int file = open_backing_file(segment);

    if (file < 0) {
        return errno;
    }
    apr_status_t rv = share_file(file, group);
    close(file);
    return rv;
}

static apr_status_t reserve_pages(const xp_segment_t *segment)
{
    int file = open_backing_file(segment);

    if (file < 0) {
        return errno;
    }
    apr_status_t rv = posix_fallocate(file, 0, MAPPED_SIZE);
    close(file);
    return rv;
}

apr_status_t xp_segment_create(xp_segment_t **segment, const char *name, gid_t group,
                               apr_pool_t *pool)
{
    apr_shm_t *shm;

    (void)apr_shm_remove(name, pool); /* Left by a crash, if it exists. */
    apr_status_t rv = apr_shm_create(&shm, MAPPED_SIZE, name, pool);
    if (rv != APR_SUCCESS) {
        return rv;
    }
    rv = reserve_pages(segment_in(shm));
    if (rv == APR_SUCCESS) {
        rv = xp_segment_share(segment_in(shm), group);
    }
    if (rv != APR_SUCCESS) {
        (void)apr_shm_destroy(shm);
        return rv;
    }
    *segment = segment_in(shm);
    return APR_SUCCESS;
}

void xp_segment_publish(xp_segment_t *segment, uint64_t epoch, const xp_settings_t *settings)
{
    memcpy(&segment->settings, settings, sizeof *settings);
    segment->settings_hash = xp_hash_bytes(settings, sizeof *settings, 0);
    segment->layout = XP_LAYOUT_VERSION;
    segment->epoch = epoch;
    segment->magic = MAGIC;
}

static apr_status_t check_identity(const apr_shm_t *shm, uint64_t epoch)
{
    xp_segment_t *segment = segment_in(shm);

    if (apr_shm_size_get(shm) < 2 * PAGE || segment->magic != MAGIC || segment->epoch != epoch) {
        return APR_EAGAIN;
    }
    if (segment->layout != XP_LAYOUT_VERSION || apr_shm_size_get(shm) < MAPPED_SIZE) {
        segment->foreign_probe_seen = (uint32_t)(xp_clock_now() / XP_NS_PER_SECOND);
        return APR_EMISMATCH;
    }
    return APR_SUCCESS;
}

apr_status_t xp_segment_attach(xp_segment_t **segment, const char *name, uint64_t epoch,
                               apr_pool_t *pool)
{
    apr_shm_t *shm;
    apr_status_t rv = apr_shm_attach(&shm, name, pool);

    if (rv != APR_SUCCESS) {
        return rv;
    }
    rv = check_identity(shm, epoch);
    if (rv != APR_SUCCESS) {
        (void)apr_shm_detach(shm);
        return rv;
    }
    *segment = segment_in(shm);
    return APR_SUCCESS;
}

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
    return value < low ? low : value > high ? high : value;
}

#define TERMINATE(field) ((field)[sizeof(field) - 1] = '\0')

/** The hash finds accidents; this holds against a writer who also forged the hash. */
static void make_safe(xp_settings_t *settings)
{
    TERMINATE(settings->state_dir);
    TERMINATE(settings->host);
    for (int i = 0; i < XP_MAX_REDACT_PATTERNS; i++) {
        TERMINATE(settings->redact[i]);
    }
    for (int i = 0; i < XP_MAX_LABELS; i++) {
        TERMINATE(settings->labels[i].key);
        TERMINATE(settings->labels[i].value);
    }
    settings->redact_count = (uint32_t)clamp(settings->redact_count, 0, XP_MAX_REDACT_PATTERNS);
    settings->label_count = (uint32_t)clamp(settings->label_count, 0, XP_MAX_LABELS);
    settings->sample_interval_ns =
        clamp(settings->sample_interval_ns, XP_MIN_SAMPLE_INTERVAL_NS, XP_MAX_SAMPLE_INTERVAL_NS);
}

bool xp_segment_read_settings(xp_settings_t *settings, uint64_t *hash, const xp_segment_t *segment)
{
    *hash = segment->settings_hash;
    memcpy(settings, &segment->settings, sizeof *settings);
    if (xp_hash_bytes(settings, sizeof *settings, 0) != *hash) {
        return false;
    }
    make_safe(settings);
    return true;
}

bool xp_segment_has_collector(const xp_segment_t *segment)
{
    uint64_t heartbeat = segment->collector.heartbeat_ns;

    return xp_clock_now() - heartbeat < COLLECTOR_SILENCE_NS;
}
