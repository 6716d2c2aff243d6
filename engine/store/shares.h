/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_SHARES_H
#define XP_STORE_SHARES_H

/*
 * How XProfRetention's size is divided, so that traffic never evicts an upload or a result. The
 * rest is XP_RESULTS_SHARE_PERCENT.
 */
#define XP_TRACES_SHARE_PERCENT 60
#define XP_CALLGRAPHS_SHARE_PERCENT 35

#endif
