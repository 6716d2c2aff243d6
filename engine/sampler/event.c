/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/event.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <apr_lib.h>
#include <apr_strings.h>

#include "engine/base/clock.h"
#include "engine/arch/arch.h"
#include "engine/sampler/seccomp.h"

#define OWN(name, source, unit, usual, least)                                                      \
    {                                                                                              \
        name, source, unit, usual, least, 0, 0, NULL                                               \
    }
#define PERF(name, usual, least, type, config)                                                     \
    {                                                                                              \
        name, XP_SOURCE_PERF, XP_UNIT_EVENTS, usual, least, type, config, NULL                     \
    }
#define HARDWARE(name, usual, config) PERF(name, usual, 100, PERF_TYPE_HARDWARE, config)
#define LOAD_MISSES(name, usual, cache)                                                            \
    PERF(name, usual, 100, PERF_TYPE_HW_CACHE,                                                     \
         (cache) | PERF_COUNT_HW_CACHE_OP_READ << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS << 16)
#define REFUSED(name, why)                                                                         \
    {                                                                                              \
        name, XP_SOURCE_NONE, XP_UNIT_EVENTS, 1, 1, 0, 0, why                                      \
    }

static const xp_event_t events[] = {
    OWN("cpu", XP_SOURCE_CPU, XP_UNIT_NANOSECONDS, 10 * XP_NS_PER_MS, 100 * XP_NS_PER_US),
    OWN("wall", XP_SOURCE_WALL, XP_UNIT_NANOSECONDS, 50 * XP_NS_PER_MS, XP_NS_PER_MS),
    OWN("alloc", XP_SOURCE_ALLOC, XP_UNIT_BYTES, UINT64_C(512) * 1024, 1024),
    OWN("lock", XP_SOURCE_LOCK, XP_UNIT_NANOSECONDS, 10 * XP_NS_PER_US, XP_NS_PER_US),
    PERF("page-faults", 1, 1, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS),
    HARDWARE("cycles", 1000000, PERF_COUNT_HW_CPU_CYCLES),
    HARDWARE("instructions", 1000000, PERF_COUNT_HW_INSTRUCTIONS),
    HARDWARE("cache-references", 1000000, PERF_COUNT_HW_CACHE_REFERENCES),
    HARDWARE("cache-misses", 1000, PERF_COUNT_HW_CACHE_MISSES),
    HARDWARE("branches", 1000000, PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
    HARDWARE("branch-misses", 1000, PERF_COUNT_HW_BRANCH_MISSES),
    HARDWARE("bus-cycles", 1000000, PERF_COUNT_HW_BUS_CYCLES),
    LOAD_MISSES("L1-dcache-load-misses", 1000000, PERF_COUNT_HW_CACHE_L1D),
    LOAD_MISSES("LLC-load-misses", 1000, PERF_COUNT_HW_CACHE_LL),
    LOAD_MISSES("dTLB-load-misses", 1000, PERF_COUNT_HW_CACHE_DTLB),
    REFUSED("context-switches",
            "a switch happens inside the kernel, and a signal there would cut "
            "the site's sleeps short. Use event=wall to see where threads wait"),
    REFUSED("mem:breakpoint", "it needs an address to watch, which /prof cannot pass"),
    REFUSED("trace:tracepoint", "it needs a kernel tracepoint, which /prof cannot pass"),
};

#define EVENT_COUNT (sizeof(events) / sizeof(events[0]))

const xp_event_t *xp_event_at(uint32_t index)
{
    return index < EVENT_COUNT ? &events[index] : NULL;
}

static bool is_spelling_of(const char *name, const char *given)
{
    for (; *name; name++, given++) {
        if (apr_tolower(*name) != (*given == '_' ? '-' : apr_tolower(*given))) {
            return false;
        }
    }
    return *given == '\0';
}

bool xp_event_find(uint32_t *index, const char *name)
{
    /*
     * Clients ask for "itimer", but PHP uses ITIMER_PROF for its time limit. "cpu" counts the same.
     */
    if (is_spelling_of("itimer", name)) {
        name = "cpu";
    }
    for (uint32_t i = 0; i < EVENT_COUNT; i++) {
        if (is_spelling_of(events[i].name, name)) {
            *index = i;
            return true;
        }
    }
    return false;
}

int xp_event_open_counter(const xp_event_t *event, uint64_t period, int tid)
{
    static xp_seccomp_verdict_t verdict;
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = event->perf_type,
        .config = event->perf_config,
        .sample_period = period,
        .wakeup_events = 1,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };

    if (!xp_seccomp_spares(&verdict, SYS_perf_event_open)) {
        errno = EPERM;
        return -1;
    }
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static const char *counter_obstacle(const xp_event_t *event, apr_pool_t *pool)
{
    int counter = xp_event_open_counter(event, event->default_interval, 0);
    int error = errno;

    if (counter >= 0) {
        close(counter);
        return NULL;
    }
    switch (error) {
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
    case EINVAL:
        return "this machine has no such counter; most virtual machines have no hardware counters";
    case EACCES:
    case EPERM:
    case ENOSYS:
        return "perf_event_open is forbidden here; it needs kernel.perf_event_paranoid at 2 or "
               "less, and a seccomp policy that allows it";
    default:
        return apr_psprintf(pool, "perf_event_open failed: %pm", &error);
    }
}

const char *xp_event_obstacle(const xp_event_t *event, apr_pool_t *pool)
{
    const char *cause = event->refusal;

    if (!XP_ARCH_KNOWN) {
        cause = "sampling needs x86-64 or arm64";
    } else if (event->source == XP_SOURCE_PERF) {
        cause = counter_obstacle(event, pool);
    }
    return cause ? apr_psprintf(pool, "The event %s cannot be counted: %s.", event->name, cause)
                 : NULL;
}
