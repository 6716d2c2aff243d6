/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_HOT_H
#define XP_BASE_HOT_H

/*
 * For functions and small variables that every request uses. They find the caches cold, so each
 * page that they touch costs more than their instructions do. The linker puts these side by side.
 */
#define XP_HOT __attribute__((hot))
#define XP_HOT_DATA __attribute__((section(".data.hot")))

#endif
