/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_HOT_H
#define XP_BASE_HOT_H

/*
 * Marks the functions and small variables that every request uses, so that the linker puts them
 * side by side. A request finds the CPU's caches cold, and each page that it touches costs more
 * than its instructions do.
 */
#define XP_HOT __attribute__((hot))
#define XP_HOT_DATA __attribute__((section(".data.hot")))

/* Before a loop over a constant table of functions, so that the calls need not read the table. */
#define XP_UNROLLED _Pragma("GCC unroll 32")

#endif
