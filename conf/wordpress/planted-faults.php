<?php
/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Plugin Name: Planted Faults
 * Description: Faults of known size, chosen with ?fault=NAME.
 */

const PLANTED_FAULTS = array(
	'slow-query'  => 'planted_slow_query',
	'n-plus-one'  => 'planted_n_plus_one',
	'slow-remote' => 'planted_slow_remote',
	'cpu'         => 'planted_burn_cpu',
	'sleep'       => 'planted_sleep',
	'slow-filter' => 'planted_slow_filter',
	'warning'     => 'planted_warning',
	'fatal'       => 'planted_fatal',
	'memory'      => 'planted_memory',
);

function planted_cpu_us() {
	$usage = getrusage();
	return ( $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec'] ) * 1000000
		+ $usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec'];
}

function planted_slow_query() {
	global $wpdb;
	return $wpdb->get_var( 'SELECT SLEEP(0.2)' );
}

function planted_fetch_title( $id ) {
	global $wpdb;
	return $wpdb->get_var( $wpdb->prepare( "SELECT post_title FROM $wpdb->posts WHERE ID = %d", $id ) );
}

function planted_n_plus_one() {
	$found = 0;
	for ( $id = 101; $id <= 150; $id++ ) {
		$found += (int) ( null !== planted_fetch_title( $id ) );
	}
	return $found;
}

function planted_slow_remote() {
	$response = wp_remote_get( get_option( 'planted_service' ) . '/slow?ms=150' );
	return is_wp_error( $response ) ? $response->get_error_code() : wp_remote_retrieve_response_code( $response );
}

function planted_burn_cpu() {
	$until = planted_cpu_us() + 100000;
	$state = 1;
	do {
		for ( $i = 0; $i < 50000; $i++ ) {
			$state = ( $state * 31 + $i ) % 1000003;
		}
	} while ( planted_cpu_us() < $until );
	return 'ok';
}

// No retry: if a profiler's signal cuts the sleep short, wall_us must show it.
function planted_sleep() {
	usleep( 120000 );
	return 'ok';
}

function planted_related_posts( $content ) {
	usleep( 40000 );
	return $content;
}

function planted_slow_filter() {
	add_filter( 'the_content', 'planted_related_posts' );
	return 'ok';
}

function planted_warning( $empty = array() ) {
	$value = $empty['planted_missing'];
	trigger_error( 'planted user warning', E_USER_WARNING );
	return $value ?? 'ok';
}

function planted_fatal() {
	throw new RuntimeException( 'planted fatal' );
}

// The size is a parameter so that opcache cannot build the string at compile time.
function planted_memory( $size = 20 * 1024 * 1024 ) {
	$GLOBALS['planted_ballast'] = str_repeat( 'x', $size );
	return strlen( $GLOBALS['planted_ballast'] );
}

function planted_dispatch() {
	global $wpdb;
	if ( ! isset( $_GET['fault'] ) ) {
		return;
	}
	$names = explode( ',', is_string( $_GET['fault'] ) ? $_GET['fault'] : '' );
	if ( array_diff( $names, array_keys( PLANTED_FAULTS ) ) ) {
		wp_die( 'Unknown fault.', '', 400 );
	}
	foreach ( array_unique( $names ) as $name ) {
		$queries = $wpdb->num_queries;
		$bytes   = memory_get_usage();
		$cpu     = planted_cpu_us();
		$wall    = hrtime( true );
		$result  = ( PLANTED_FAULTS[ $name ] )();
		header(
			sprintf(
				'X-Planted: %s; wall_us=%d; cpu_us=%d; queries=%d; bytes=%d; result=%s',
				$name,
				intdiv( hrtime( true ) - $wall, 1000 ),
				planted_cpu_us() - $cpu,
				$wpdb->num_queries - $queries,
				memory_get_usage() - $bytes,
				$result
			),
			false
		);
	}
}
add_action( 'init', 'planted_dispatch' );

function planted_killed() {
	posix_kill( getmypid(), 9 );
}

// The events that are due are those named by ?jobs=, or by the variable JOBS, and no others.
function planted_cron_events() {
	$events = array();
	foreach ( explode( ',', $_GET['jobs'] ?? getenv( 'JOBS' ) ) as $name ) {
		$function = 'killed' === $name && 'cli' === PHP_SAPI ? 'planted_killed' : PLANTED_FAULTS[ $name ] ?? null;
		if ( $function ) {
			$hook = 'planted_job_' . strtr( $name, '-', '_' );
			add_action( $hook, $function, 10, 0 );
			$events[ $hook ] = array( array( 'schedule' => false, 'args' => array() ) );
		}
	}
	return array( 1 => $events );
}

if ( defined( 'DOING_CRON' ) ) {
	define( 'WP_CRON_LOCK_TIMEOUT', 0 ); // A run that fails leaves its lock behind.
	add_filter( 'pre_get_ready_cron_jobs', 'planted_cron_events' );
	add_filter( 'pre_unschedule_event', '__return_true' );
}
