/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_GOT_H
#define XP_SAMPLER_GOT_H

#include <stddef.h>
#include <stdint.h>

/*
 * Standing in for library functions, by rewriting the slots through which every other loaded
 * object calls them. Our own object's slots are left alone. For the control thread.
 */

typedef void xp_function_t(void);

typedef struct {
    const char *name;
    xp_function_t *wrapper;       /**< May be called at any later time: copies of a slot live on. */
    xp_function_t *_Atomic *real; /**< Set before the first slot is; stays NULL if there is none. */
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
