/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_COMPAT_H
#define XP_COMPAT_H

/* What differs between the supported versions of PHP. */

#include <php.h>

#endif
