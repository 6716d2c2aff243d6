/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/module.h"
