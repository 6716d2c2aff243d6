/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_shm.h>

#include "engine/base/hash.h"

#define MAGIC UINT64_C(0x0a666f7270785f6d)
#define COLLECTOR_SILENCE_NS (3 * XP_NS_PER_SECOND)

/* Nobody can change the file's size, which would kill its users with SIGBUS, or add a seal. */
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

/* APR keeps a few bytes before the address that it gives out. They are fewer than this. */
#define APR_HEADER_ROOM 64

_Static_assert(sizeof(xp_segment_t) <= XP_HEADER_SIZE, "the header outgrew its region");
_Static_assert(XP_REGIONS_END % (64 * XP_KIB) == 0, "the size must be whole pages on any CPU");

/**
 * APR cannot adopt a file on Unix, so the file is mapped over an anonymous apr_shm_t of the same
 * pages. APR unmaps them with the pool. It never reads the header of an anonymous apr_shm_t.
 */
static apr_status_t map_file(apr_shm_t **shm, xp_segment_t **segment, int file, apr_pool_t *pool)
{
    apr_status_t rv = apr_shm_create(shm, XP_REGIONS_END - APR_HEADER_ROOM, NULL, pool);

    if (rv != APR_SUCCESS) {
        return rv;
    }
    char *start = apr_shm_baseaddr_get(*shm);
    start -= (uintptr_t)start % APR_HEADER_ROOM;
    if (mmap(start, XP_REGIONS_END, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) ==
        MAP_FAILED) {
        rv = errno;
        (void)apr_shm_destroy(*shm);
        return rv;
    }
    *segment = (xp_segment_t *)start;
    return APR_SUCCESS;
}

apr_status_t xp_segment_create(xp_segment_t **segment, int *file, apr_pool_t *pool)
{
    apr_shm_t *shm;

    *file = memfd_create("xprof-segment", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*file < 0) {
        return errno;
    }
    /* The mode keeps a script from opening the file again through /proc/self/fd. */
    apr_status_t rv = fchmod(*file, 0600) == 0 ? posix_fallocate(*file, 0, XP_REGIONS_END) : errno;
    if (rv == APR_SUCCESS) {
        rv = fcntl(*file, F_ADD_SEALS, SEALS) == 0 ? map_file(&shm, segment, *file, pool) : errno;
    }
    if (rv != APR_SUCCESS) {
        close(*file);
        *file = -1;
    }
    return rv;
}

uint64_t xp_segment_publish(xp_segment_t *segment, uint64_t epoch, const xp_settings_t *settings)
{
    uint64_t hash = xp_hash_bytes(settings, sizeof *settings, 0);

    memcpy(&segment->settings, settings, sizeof *settings);
    segment->settings_hash = hash;
    segment->layout = XP_LAYOUT_VERSION;
    segment->epoch = epoch;
    segment->magic = MAGIC;
    return hash;
}

bool xp_segment_is_published(const xp_segment_t *segment, uint64_t epoch, uint64_t settings_hash)
{
    return segment->magic == MAGIC && segment->epoch == epoch &&
           segment->layout == XP_LAYOUT_VERSION && segment->settings_hash == settings_hash;
}

/** The file of another layout may be shorter than the mapping, so this reads only its start. */
static apr_status_t check_identity(xp_segment_t *segment, off_t size, uint64_t epoch)
{
    if (segment->magic != MAGIC || segment->epoch != epoch) {
        return APR_EAGAIN;
    }
    if (segment->layout != XP_LAYOUT_VERSION || size < (off_t)XP_REGIONS_END) {
        segment->foreign_probe_seen = (uint32_t)(xp_clock_now() / XP_NS_PER_SECOND);
        return APR_EMISMATCH;
    }
    return APR_SUCCESS;
}

apr_status_t xp_segment_attach(xp_segment_t **segment, int file, uint64_t epoch, apr_pool_t *pool)
{
    int seals = fcntl(file, F_GET_SEALS);
    xp_segment_t *mapped = NULL;
    struct stat status;
    apr_shm_t *shm;

    if (seals < 0 || (seals & SEALS) != SEALS || fstat(file, &status) != 0 ||
        status.st_size < (off_t)offsetof(xp_segment_t, settings_hash)) {
        return APR_EBADF;
    }
    apr_status_t rv = map_file(&shm, &mapped, file, pool);
    if (!mapped) {
        return rv;
    }
    rv = check_identity(mapped, status.st_size, epoch);
    if (rv != APR_SUCCESS) {
        (void)apr_shm_destroy(shm);
        return rv;
    }
    *segment = mapped;
    return APR_SUCCESS;
}

uint64_t xp_segment_epoch_of(int file)
{
    uint64_t epoch;

    return pread(file, &epoch, sizeof epoch, offsetof(xp_segment_t, epoch)) == sizeof epoch ? epoch
                                                                                            : 0;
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
    for (int i = 0; i < XP_MAX_PROPAGATE_HOSTS; i++) {
        TERMINATE(settings->propagate[i]);
    }
    settings->propagate_count =
        (uint32_t)clamp(settings->propagate_count, 0, XP_MAX_PROPAGATE_HOSTS);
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
