/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/sampling/sampling.h"

#include <pthread.h>

#include <SAPI.h>
#include <zend_vm.h>

#include "engine/php/patching/mode.h"
#include "engine/sampler/agent.h"
#include "engine/sampler/blocking.h"

static xp_runtime_t runtime = {.walk = xp_sampling_walk, .watch_heap = xp_heap_watch};

static struct {
    const xp_sampler_link_t *link; /* Of the copy of the engine that samples this process. */
    bool has_looked;
    struct xp_thread_t *thread;
} sampling;

/* The lowest handler lies in the part of execute_ex that the compiler set aside as cold. */
static uintptr_t find_cold_handler(void)
{
    uintptr_t lowest = (uintptr_t)execute_ex;

    for (int opcode = 0; zend_vm_kind() == ZEND_VM_KIND_HYBRID && opcode <= ZEND_VM_LAST_OPCODE;
         opcode++) {
        zend_op ops[2] = {{.opcode = (uint8_t)opcode, .op1_type = IS_CONST, .op2_type = IS_CONST}};

        zend_vm_set_opcode_handler(ops);
        lowest = MIN(lowest, (uintptr_t)ops[0].handler);
    }
    return lowest;
}

static void open_procfs_while_root(void)
{
    if (geteuid() == 0) {
        xp_blocking_open_procfs();
    }
}

/* PHP-FPM calls no extension between forking a worker and dropping its privileges. */
static void startup(void)
{
    if (strcmp(sapi_module.name, "fpm-fcgi") == 0) {
        pthread_atfork(NULL, NULL, open_procfs_while_root);
    }
}

static void post_startup(void)
{
    /* The search reads /proc/self/maps, which a short command would feel. */
    if (xp_mode_is_opcache_on()) {
        xp_sampling_find_opcache();
    }
    xp_heap_post_startup();
}

/* Inside httpd the module samples. If its link is of another version, PHP's frames are left out. */
static void find_sampler(void)
{
    sampling.has_looked = true;
    if (strcmp(sapi_module.name, "apache2handler") == 0) {
        const xp_sampler_link_t *const *link = dlsym(RTLD_DEFAULT, XP_SAMPLER_LINK_SYMBOL);

        sampling.link = link ? *link : NULL;
    } else {
        sampling.link = &xp_agent_link;
    }
    if (sampling.link) {
        xp_agent_stay_loaded();
        runtime.interpreter[0] = (uintptr_t)execute_ex;
        runtime.interpreter[1] = find_cold_handler();
        sampling.link->offer(&runtime);
    }
}

static void request_start(void)
{
    xp_segment_t *segment = xp_probe_segment();

    if (!segment) {
        return;
    }
    if (!sampling.has_looked) {
        find_sampler();
    }
    if (sampling.link == &xp_agent_link) {
        xp_agent_start(segment);
        sampling.thread = xp_agent_begin_work(&sampling);
    }
    if (sampling.link) {
        xp_heap_begin_request(sampling.link);
    }
}

static void work_end(void)
{
    xp_agent_end_work(sampling.thread, &sampling);
}

static void request_gone(void)
{
    xp_heap_end_request();
    work_end();
}

static void detach(void)
{
    xp_agent_stop(false);
}

const xp_part_t xp_sampling_part = {
    .startup = startup,
    .post_startup = post_startup,
    .request_start = request_start,
    .work_start = request_start,
    .work_end = work_end,
    .request_end = xp_heap_end_request,
    .request_gone = request_gone,
    .detach = detach,
};
