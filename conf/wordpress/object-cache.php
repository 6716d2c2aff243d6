<?php
/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The demo's object cache: WordPress's own, with Redis behind it. WordPress loads this file in
 * place of wp-includes/cache.php, and makes the functions for several keys from these.
 */

require_once ABSPATH . WPINC . '/class-wp-object-cache.php';

class Demo_Redis_Cache extends WP_Object_Cache {
	public $local_groups = array();
	private $redis;

	public function __construct() {
		parent::__construct();
		$this->redis = new Redis();
		$this->redis->pconnect( dirname( ABSPATH ) . '/run/redis.sock' );
	}

	/** The key in Redis, or null for a value that lasts for one request. */
	private function shared_key( $key, $group ) {
		return in_array( $group, $this->local_groups, true ) ? null : ( $group ?: 'default' ) . ":$key";
	}

	public function get( $key, $group = 'default', $force = false, &$found = null ) {
		$value  = parent::get( $key, $group, $force, $found );
		$shared = $this->shared_key( $key, $group );
		if ( $found || ! $shared || false === ( $stored = $this->redis->get( $shared ) ) ) {
			return $value;
		}
		parent::set( $key, unserialize( $stored ), $group );
		return parent::get( $key, $group, $force, $found );
	}

	public function set( $key, $data, $group = 'default', $expire = 0 ) {
		if ( $shared = $this->shared_key( $key, $group ) ) {
			$this->redis->set( $shared, serialize( $data ), $expire ?: 5 * MINUTE_IN_SECONDS );
		}
		return parent::set( $key, $data, $group, $expire );
	}

	public function delete( $key, $group = 'default', $deprecated = false ) {
		$shared = $this->shared_key( $key, $group );
		return ( $shared && $this->redis->del( $shared ) ) | parent::delete( $key, $group );
	}

	public function flush() {
		return $this->redis->flushDB() && parent::flush();
	}
}

function wp_cache_init() {
	$GLOBALS['wp_object_cache'] = new Demo_Redis_Cache();
}

function wp_cache_get( $key, $group = '', $force = false, &$found = null ) {
	return $GLOBALS['wp_object_cache']->get( $key, $group, $force, $found );
}

function wp_cache_set( $key, $data, $group = '', $expire = 0 ) {
	return $GLOBALS['wp_object_cache']->set( $key, $data, $group, (int) $expire );
}

function wp_cache_add( $key, $data, $group = '', $expire = 0 ) {
	return $GLOBALS['wp_object_cache']->add( $key, $data, $group, (int) $expire );
}

function wp_cache_replace( $key, $data, $group = '', $expire = 0 ) {
	return false !== wp_cache_get( $key, $group ) && wp_cache_set( $key, $data, $group, $expire );
}

function wp_cache_incr( $key, $offset = 1, $group = '' ) {
	$value = wp_cache_get( $key, $group );
	if ( false !== $value ) {
		wp_cache_set( $key, $value = max( 0, (int) $value + $offset ), $group );
	}
	return $value;
}

function wp_cache_decr( $key, $offset = 1, $group = '' ) {
	return wp_cache_incr( $key, -$offset, $group );
}

function wp_cache_delete( $key, $group = '' ) {
	return (bool) $GLOBALS['wp_object_cache']->delete( $key, $group );
}

function wp_cache_flush() {
	return $GLOBALS['wp_object_cache']->flush();
}

function wp_cache_add_non_persistent_groups( $groups ) {
	array_push( $GLOBALS['wp_object_cache']->local_groups, ...(array) $groups );
}

function wp_cache_close() {
	return true;
}
