/* SPDX-License-Identifier: Apache-2.0 */
/* Linked into each target. The linker's --wrap sends calls of NAME to __wrap_NAME. */
#include "tests/fuzz/fuzz.h"

#include <stddef.h>
#include <string.h>

#include <apr_general.h>

int __real_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int __wrap_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
void *__real_apr_palloc(apr_pool_t *pool, apr_size_t size);
__attribute__((visibility("default"))) void *__wrap_apr_palloc(apr_pool_t *pool, apr_size_t size);

static apr_pool_t *input_pool;
static void **blocks;
static size_t block_count;
static size_t block_capacity;

apr_pool_t *xp_fuzz_pool(void)
{
    return input_pool;
}

char *xp_fuzz_string(const uint8_t *data, size_t size)
{
    char *string = __wrap_apr_palloc(input_pool, size + 1);

    memcpy(string, data, size);
    string[size] = '\0';
    return string;
}

__attribute__((visibility("default"))) void *__wrap_apr_palloc(apr_pool_t *pool, apr_size_t size)
{
    if (!input_pool || !apr_pool_is_ancestor(input_pool, pool)) {
        return __real_apr_palloc(pool, size);
    }
    if (block_count == block_capacity) {
        block_capacity = block_capacity * 2 + 1024;
        blocks = realloc(blocks, block_capacity * sizeof(*blocks));
        XP_FUZZ_CHECK(blocks);
    }
    blocks[block_count] = malloc(size);
    return blocks[block_count++];
}

int __wrap_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int result;

    if (!input_pool) {
        XP_FUZZ_CHECK(apr_initialize() == APR_SUCCESS);
        XP_FUZZ_CHECK(apr_pool_create(&input_pool, NULL) == APR_SUCCESS);
    }
    result = __real_LLVMFuzzerTestOneInput(data, size);
    apr_pool_clear(input_pool);
    while (block_count > 0) {
        free(blocks[--block_count]);
    }
    return result;
}
