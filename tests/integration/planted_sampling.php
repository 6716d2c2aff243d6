<?php
// SPDX-License-Identifier: Apache-2.0
// PHP with known costs, for the sampling tests. ?page=NAME does one kind of work, and answers with
// JSON: what each function measured of itself.
namespace Planted;

function cpu_ns()
{
    $usage = getrusage();
    return 1000 * (1000000 * ($usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec'])
        + $usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']);
}

function burn($ms)
{
    for ($start = cpu_ns(); cpu_ns() - $start < $ms * 1000000;) {
        for ($i = 0, $sum = 0; $i < 20000; $i++) {
            $sum += $i % 7;
        }
    }
    return cpu_ns() - $start;
}

function timed($work)
{
    $start = hrtime(true);
    $work();
    return hrtime(true) - $start;
}

function seventy() { return burn(280); }
function twenty() { return burn(80); }
function ten() { return burn(40); }

function page_cpu()
{
    return ['Planted\seventy' => seventy(), 'Planted\twenty' => twenty(), 'Planted\ten' => ten()];
}

class Shop
{
    public static function price($text)
    {
        for ($start = cpu_ns(); cpu_ns() - $start < 100000000;) {
            md5($text);
        }
    }

    public function total()
    {
        return array_map([self::class, 'price'], [str_repeat('x', 1 << 20)]);
    }
}

function items() { yield burn(60); }
function recurse($depth) { return $depth ? recurse($depth - 1) + 1 : burn(60); }

function backtrack()
{
    for ($start = cpu_ns(); cpu_ns() - $start < 100000000;) {
        preg_match('/(?:a|b|ab)*[cd]{2}/', str_repeat('ab', 8) . 'c', $match);
    }
}

function page_shapes()
{
    (new Shop())->total();
    foreach (items() as $item) {
    }
    (new \Fiber(__NAMESPACE__ . '\ten'))->start();
    backtrack();
    return [];
}

function tiny($number) { return $number + strlen($_GET['page']); }

function page_calls()
{
    for ($start = cpu_ns(); cpu_ns() - $start < 200000000;) {
        for ($i = 0; $i < 1000; $i++) {
            tiny($i);
        }
    }
    return [];
}

function page_deep() { return [recurse(5000)]; }

function big_strings($size)
{
    for ($i = 0; $i < 600; $i++) {
        $text = str_repeat('x', $size);
    }
    return 600 * $size;
}

// An object without properties takes 40 bytes, from an entry point of that size's own.
function small_objects()
{
    for ($i = 0; $i < 500000; $i++) {
        $object = new \stdClass();
    }
    return 500000 * 40;
}

// The lesser comes first, before the sampler has lengthened its interval.
function page_alloc()
{
    return ['Planted\small_objects' => small_objects(), 'Planted\big_strings' => big_strings(100000)];
}

function page_caches()
{
    for ($i = 0, $list = []; $i < 100000; $i++) {
        $list[] = "item $i";
    }
    $list = null;
    return ['freed' => gc_mem_caches() > 0];
}

function page_exhaust()
{
    ini_set('memory_limit', '8M');
    for ($list = [];;) {
        $list[] = str_repeat('x', 10000);
    }
}

// The test holds these locks.
function wait_for_file()
{
    $file = fopen($_GET['file'], 'r');
    return timed(fn() => flock($file, LOCK_EX));
}

function wait_for_session()
{
    session_id('planted');
    return timed(fn() => session_start());
}

function page_flock() { return ['Planted\wait_for_file' => wait_for_file()]; }
function page_session() { return ['Planted\wait_for_session' => wait_for_session()]; }

function spin() { return timed(fn() => burn(200)); }
function nap() { return timed(fn() => usleep(400000)); }
function page_wall() { return ['Planted\spin' => spin(), 'Planted\nap' => nap()]; }

// Runs until the test deletes the file.
function page_endless()
{
    touch($_GET['file'] . '.started');
    while (file_exists($_GET['file'])) {
        big_strings(10000);
    }
    return [];
}

function page_pid() { return ['pid' => getmypid()]; }

// Nothing here may differ under a session.
function page_steady()
{
    [$reader, $writer] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
    stream_set_timeout($reader, 0, 30000);
    burn(4);
    [$readable, $none] = [[$reader], null];
    return [
        'digest' => md5(json_encode(array_map('strrev', range(1000, 3000)))),
        'slept' => timed(fn() => usleep(30000)) >= 30000000,
        'selected' => stream_select($readable, $none, $none, 0, 10000),
        'timed out' => !fread($reader, 1) && stream_get_meta_data($reader)['timed_out'],
        'child' => shell_exec('echo born'),
    ];
}

echo json_encode((object)(__NAMESPACE__ . '\page_' . $_GET['page'])());
