/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_GOT_H
#define XP_SAMPLER_GOT_H

#include <stddef.h>
#include <stdint.h>

/*
 * Wraps library functions by rewriting the global offset table: the slots through which each loaded
 * object calls them. This shared object's own slots are left alone, so the wrappers reach the real
 * functions. Only the control thread calls these.
 */

typedef void xp_function_t(void);

typedef struct {
    const char *name;
    xp_function_t *wrapper;       /**< May be called after removal, by a copied pointer. */
    xp_function_t *_Atomic *real; /**< Set before patching. NULL if no library has it. */
} xp_got_hook_t;

typedef struct {
    const xp_got_hook_t *list;
    size_t count; /**< At most 64. */
} xp_got_hooks_t;

/** Patch every object. @return the errno of an object that could not be made writable */
int xp_got_install(xp_got_hooks_t hooks);

/** Patch the objects that were loaded since. Cheap if there are none. */
void xp_got_refresh(void);

/** Undo xp_got_install, if it was called. */
void xp_got_remove(void);

#endif
