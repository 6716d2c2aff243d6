/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/sampling/sampling.h"

/*
 * Counts PHP's allocations through the heap's custom handlers, which each of the allocator's many
 * inlined entry points checks. The handlers are removed while the real allocator runs. With
 * handlers set, it would fail at memory_limit without first collecting free pages.
 */

/* Set only while a request may have its heap hooked. A signal handler reads it. */
static const xp_sampler_link_t *volatile sampler;
static volatile bool is_hooked;

static zend_mm_heap *unhook(void)
{
    zend_mm_heap *heap = zend_mm_get_heap();

    /*
     * Clear the flag first. A signal between these lines sees a hooked heap, and changes nothing.
     */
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

/* The built-ins that behave differently on a hooked heap run on an unhooked one. */
static void run_unhooked(zif_handler real, INTERNAL_FUNCTION_PARAMETERS)
{
    const xp_sampler_link_t *link = sampler;

    xp_heap_end_request();
    real(INTERNAL_FUNCTION_PARAM_PASSTHRU);
    xp_heap_begin_request(link);
}

#define DEFINE_UNHOOKED(name)                                                                      \
    static zif_handler real_##name;                                                                \
    static ZEND_NAMED_FUNCTION(name##_unhooked)                                                    \
    {                                                                                              \
        run_unhooked(real_##name, INTERNAL_FUNCTION_PARAM_PASSTHRU);                               \
    }

/* On a hooked heap, gc_mem_caches() would free nothing and return 0. */
DEFINE_UNHOOKED(gc_mem_caches)
/* On a hooked heap, FFI::free() would pass PHP's blocks to malloc's free(). */
DEFINE_UNHOOKED(ffi_free)

static zif_handler replace(const HashTable *functions, const char *name, zif_handler handler)
{
    zend_function *function = zend_hash_str_find_ptr(functions, name, strlen(name));
    zif_handler real = NULL;

    if (function && function->type == ZEND_INTERNAL_FUNCTION) {
        real = function->internal_function.handler;
        function->internal_function.handler = handler;
    }
    return real;
}

void xp_heap_post_startup(void)
{
    const zend_class_entry *ffi = zend_hash_str_find_ptr(CG(class_table), ZEND_STRL("ffi"));

    real_gc_mem_caches = replace(CG(function_table), "gc_mem_caches", gc_mem_caches_unhooked);
    if (ffi) {
        real_ffi_free = replace(&ffi->function_table, "free", ffi_free_unhooked);
    }
}
