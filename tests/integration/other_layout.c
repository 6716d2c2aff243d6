/* SPDX-License-Identifier: Apache-2.0 */
/* Linked ahead of the engine, this makes a probe of a release with another layout. */
#include "engine/shm/layout.h"

#undef XP_LAYOUT_VERSION
#define XP_LAYOUT_VERSION 0xffffU

#include "engine/shm/segment.c" // NOLINT(bugprone-suspicious-include)
