/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_CORE_FRAME_NAME_H
#define XP_PHP_CORE_FRAME_NAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * The one naming of PHP frames, for traces, /prof, monitors and call graphs:
 *
 *   Ns\function             Ns\Class::method         the class that declares it
 *   Ns\Class::{closure}     {closure:file.php:12}    a closure inside and outside a class
 *   class@anonymous::method file.php                 the top level of a file
 *
 * This file needs no Zend header; frames.h applies it to a zend_function.
 */

/** Room for any name; a longer one is cut. */
#define XP_FRAME_NAME_SIZE 256

/** What is absent has length 0. The bytes need no terminator. */
typedef struct {
    const char *class_name;
    size_t class_length;
    const char *function;
    size_t function_length;
    const char *file;
    size_t file_length;
    uint32_t first_line;
    bool is_closure; /* Written as one; `strlen(...)` is not. */
} xp_frame_parts_t;

/**
 * Write the name and a terminator. Safe in a signal handler. The bytes are PHP's own and may not
 * be UTF-8, so pass them through xp_text_t before showing them.
 * @return the name's length
 */
size_t xp_frame_name_format(char name[XP_FRAME_NAME_SIZE], const xp_frame_parts_t *parts);

#endif
