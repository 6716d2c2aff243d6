/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_FUZZ_H
#define XP_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <apr_pools.h>

/*
 * A target is tests/fuzz/NAME.c, which defines the function below. Its seeds are the files in
 * tests/fuzz/seeds/NAME/, and its dictionary, if any, is tests/fuzz/NAME.dict. tests/fuzz/run
 * finds it by itself.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/**
 * A pool that is cleared after each input. What our code takes from it or its subpools comes
 * from malloc, so that ASan sees an overrun that a pool's large blocks would hide.
 */
apr_pool_t *xp_fuzz_pool(void);

/** The input as a C string, in that pool. */
char *xp_fuzz_string(const uint8_t *data, size_t size);

/** States a property that must hold for every input. */
#define XP_FUZZ_CHECK(condition)                                                                   \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: false: %s\n", __FILE__, __LINE__, #condition);                 \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#endif
