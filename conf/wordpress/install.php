<?php
/* SPDX-License-Identifier: Apache-2.0 */
define( 'WP_INSTALLING', true );
// Keeps the installer from probing for pretty permalinks over HTTP.
$GLOBALS['wp_filter']['pre_http_request'][99][] = array(
	'function'      => fn() => new WP_Error( 'offline', 'offline' ),
	'accepted_args' => 0,
);
require dirname( __DIR__ ) . '/htdocs/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

wp_install( 'Planted Faults', 'admin', 'admin@example.test', false, '', 'planted-admin-password' );
wp_delete_post( 1, true );
update_option( 'posts_per_page', 5 );
update_option( 'default_pingback_flag', 0 );
update_option( 'admin_email_lifespan', PHP_INT_MAX );
update_option( 'planted_service', "http://127.0.0.1:$argv[1]" );
update_option( 'active_plugins', array( 'planted-faults/planted-faults.php' ) );

for ( $n = 1; $n <= 30; $n++ ) {
	$paragraph = '<!-- wp:paragraph --><p>' . str_repeat( "Post $n gives the theme some text to lay out. ", 8 ) . "</p><!-- /wp:paragraph -->\n";
	$id        = wp_insert_post(
		array(
			'import_id'    => 100 + $n,
			'post_title'   => "Planted post $n",
			'post_content' => str_repeat( $paragraph, 4 ),
			'post_status'  => 'publish',
			'post_author'  => 1,
			'post_date'    => sprintf( '2023-01-%02d 12:00:00', $n ),
			'tags_input'   => array( 'tag-' . $n % 5 ),
		)
	);
	if ( 100 + $n !== $id ) {
		throw new RuntimeException( "could not create post $n" );
	}
}
// Later posts stay clear of the ids that n-plus-one expects to be missing.
$wpdb->query( "ALTER TABLE $wpdb->posts AUTO_INCREMENT = 1000" );
echo "installed\n";
