<?php
/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Plugin Name: Stock Sync
 * Description: The demo's bad deploy. conf/demo raises the version, and 1.1 slows every post.
 * Version: 1.0
 */

const STOCK_SYNC_VERSION = '1.0';

function recount_stock() {
	global $wpdb;
	for ( $shelf = 0; $shelf < 30; $shelf++ ) {
		$wpdb->get_var( "SELECT SLEEP(0.01) FROM $wpdb->posts WHERE ID = 101 + $shelf" );
	}
}

add_action(
	'template_redirect',
	function () {
		if ( '1.1' === STOCK_SYNC_VERSION && is_single() ) {
			recount_stock();
		}
	}
);
