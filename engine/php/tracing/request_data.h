/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_REQUEST_DATA_H
#define XP_PHP_TRACING_REQUEST_DATA_H

/** If the URL holds one of the request's secrets, make httpd withhold it, and record it without. */
void xp_request_data_check_url(void);

#endif
