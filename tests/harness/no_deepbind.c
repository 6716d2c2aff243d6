/* SPDX-License-Identifier: Apache-2.0 */
/* Preloaded in sanitizer runs: PHP opens extensions with RTLD_DEEPBIND, which ASan refuses. */
#define _GNU_SOURCE
#include <dlfcn.h>

void *dlopen(const char *file, int mode)
{
    void *(*next)(const char *, int) = (void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen");

    return next(file, mode & ~RTLD_DEEPBIND);
}
