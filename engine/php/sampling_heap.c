/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/sampling.h"

/*
 * PHP's allocator is inlined and has dozens of entry points, but each first asks whether the heap
 * has custom handlers. Ours step aside while the real allocator runs: with handlers set it would
 * not collect free pages before failing at memory_limit.
 */

/* Set only while a request may have its heap hooked. A signal handler reads it. */
static const xp_sampler_link_t *volatile sampler;
static volatile bool is_hooked;
static zif_handler real_gc_mem_caches;

static zend_mm_heap *unhook(void)
{
    zend_mm_heap *heap = zend_mm_get_heap();

    /* In this order, a signal in between finds the heap still taken and changes nothing. */
    if (is_hooked) {
        is_hooked = false;
        zend_mm_set_custom_handlers(heap, NULL, NULL, NULL);
    }
    return heap;
}

#if !ZEND_DEBUG
static void count(size_t bytes, uintptr_t function, const xp_call_site_t *site)
{
    if (sampler) {
        sampler->allocated(bytes, function, site);
    }
    xp_heap_watch();
}

static void *counted_alloc(size_t size)
{
    void *block = zend_mm_alloc(unhook(), size);

    count(size, (uintptr_t)_emalloc, &XP_CALL_SITE());
    return block;
}

static void counted_free(void *block)
{
    zend_mm_free(zend_mm_get_heap(), block);
}

/* Only growth counts, or a string that is appended to would count its whole length each time. */
static void *counted_realloc(void *block, size_t size)
{
    zend_mm_heap *heap = unhook();
    size_t before = block ? zend_mm_block_size(heap, block) : 0;

    block = zend_mm_realloc(heap, block, size);
    size_t after = zend_mm_block_size(heap, block);

    count(after > before ? after - before : 0, (uintptr_t)_erealloc, &XP_CALL_SITE());
    return block;
}
#endif

/* A heap that has another's handlers, or USE_ZEND_ALLOC=0, is left alone. */
void xp_heap_watch(void)
{
#if !ZEND_DEBUG
    const xp_sampler_link_t *link = sampler;

    if (link && link->counts_allocations() && is_zend_mm()) {
        zend_mm_set_custom_handlers(zend_mm_get_heap(), counted_alloc, counted_free,
                                    counted_realloc);
        is_hooked = true;
    }
#endif
}

void xp_heap_begin_request(const xp_sampler_link_t *link)
{
    sampler = link;
    xp_heap_watch();
}

void xp_heap_end_request(void)
{
    sampler = NULL;
    unhook();
}

/* On a hooked heap it would free nothing, and tell the script so. */
static ZEND_NAMED_FUNCTION(gc_mem_caches_unhooked)
{
    const xp_sampler_link_t *link = sampler;

    xp_heap_end_request();
    real_gc_mem_caches(INTERNAL_FUNCTION_PARAM_PASSTHRU);
    xp_heap_begin_request(link);
}

void xp_heap_post_startup(void)
{
    zend_function *function =
        zend_hash_str_find_ptr(CG(function_table), ZEND_STRL("gc_mem_caches"));

    if (function && function->type == ZEND_INTERNAL_FUNCTION) {
        real_gc_mem_caches = function->internal_function.handler;
        function->internal_function.handler = gc_mem_caches_unhooked;
    }
}
