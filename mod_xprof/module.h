/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_MODULE_H
#define XP_MOD_XPROF_MODULE_H

#include <stdbool.h>

#include <httpd.h>
#include <http_config.h>
#include <http_log.h>

#define XP_HANDLER "xprof-api"

extern __attribute__((visibility("default"))) module xprof_module;

APLOG_USE_MODULE(xprof);

#endif
