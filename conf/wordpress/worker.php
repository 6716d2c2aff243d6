<?php
/* SPDX-License-Identifier: Apache-2.0 */
// The demo's queue worker: a job every two seconds. One kind leaks memory, and one often fails.
require __DIR__ . '/site/htdocs/wp-load.php';

function resize_image() {
	static $thumbnails = array();
	$thumbnails[] = random_bytes( 20000 );
	planted_burn_cpu();
}

function charge_card() {
	planted_slow_remote();
	return 0 !== random_int( 0, 3 );
}

// Like most workers, it ends after a while and is started again.
for ( $count = 0; $count < 300; $count++ ) {
	$job = $count % 3 ? 'resize_image' : 'charge_card';
	xprof_job_start( $job );
	xprof_job_end( failed: false === $job() );
	sleep( 2 );
}
