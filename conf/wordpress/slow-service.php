<?php
/* SPDX-License-Identifier: Apache-2.0 */
$server = @stream_socket_server( "tcp://127.0.0.1:$argv[1]", $errno, $error );
if ( ! $server ) {
	exit( "port $argv[1]: $error\n" );
}
pcntl_signal( SIGCHLD, SIG_IGN );
echo "listening\n";

while ( true ) {
	$client = @stream_socket_accept( $server, -1 );
	if ( ! $client ) {
		continue;
	}
	if ( 0 === pcntl_fork() ) {
		break;
	}
	fclose( $client );
}

fclose( $server );
pcntl_alarm( 15 ); // A child never lingers, whatever its client does.
$lines = array();
while ( '' !== ( $line = rtrim( (string) fgets( $client, 8192 ) ) ) ) {
	$lines[] = $line;
}
parse_str( (string) parse_url( explode( ' ', $lines[0] ?? '' )[1] ?? '', PHP_URL_QUERY ), $query );
$ms     = max( 0, min( 10000, (int) ( $query['ms'] ?? 150 ) ) );
$status = max( 200, min( 599, (int) ( $query['status'] ?? 200 ) ) );
$body   = json_encode( array( 'ms' => $ms, 'request' => $lines ), JSON_INVALID_UTF8_SUBSTITUTE ) . "\n";
usleep( $ms * 1000 );
@fwrite( $client, "HTTP/1.1 $status Planted\r\nContent-Type: application/json\r\nContent-Length: " . strlen( $body ) . "\r\nConnection: close\r\n\r\n$body" );
@stream_socket_shutdown( $client, STREAM_SHUT_WR );
