<?php
/* SPDX-License-Identifier: Apache-2.0 */
/* Plugin Name: Offline */

// No update checks, mail or avatars.
remove_action( 'init', 'wp_schedule_update_checks' );
foreach ( array( 'core', 'plugins', 'themes' ) as $kind ) {
	remove_action( 'admin_init', "_maybe_update_$kind" );
}
add_filter( 'pre_wp_mail', '__return_true' );
add_filter( 'pre_option_show_avatars', '__return_zero' );

// These caches would lapse every minute and make one request in a series dearer.
foreach ( array( 'global_styles', 'global_styles_svg_filters' ) as $cache ) {
	add_filter( "expiration_of_transient_{$cache}_twentytwentythree", fn() => YEAR_IN_SECONDS );
}

// WordPress exempts the site's own host from blocking, and here the client names it.
add_filter(
	'pre_http_request',
	fn( $answer, $args, $url ) => in_array( parse_url( $url, PHP_URL_HOST ), array( '127.0.0.1', 'localhost' ), true )
		? $answer
		: new WP_Error( 'http_request_not_executed', 'This site calls loopback only.' ),
	10,
	3
);
