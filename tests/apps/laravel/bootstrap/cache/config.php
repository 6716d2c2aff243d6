<?php
/* SPDX-License-Identifier: Apache-2.0 */
// All of the configuration, where `artisan config:cache` would put it.
$root = dirname(__DIR__, 2);

return [
    'app' => [
        'name' => 'Shop',
        'env' => 'production',
        'debug' => false,
        'timezone' => 'UTC',
        'locale' => 'en',
        'fallback_locale' => 'en',
        'providers' => [
            Illuminate\Auth\AuthServiceProvider::class,
            Illuminate\Bus\BusServiceProvider::class,
            Illuminate\Cache\CacheServiceProvider::class,
            Illuminate\Database\DatabaseServiceProvider::class,
            Illuminate\Filesystem\FilesystemServiceProvider::class,
            Illuminate\Foundation\Providers\ConsoleSupportServiceProvider::class,
            Illuminate\Foundation\Providers\FoundationServiceProvider::class,
            Illuminate\Queue\QueueServiceProvider::class,
            Illuminate\Translation\TranslationServiceProvider::class,
            Illuminate\Validation\ValidationServiceProvider::class,
            Illuminate\View\ViewServiceProvider::class,
        ],
    ],
    'auth' => ['defaults' => ['guard' => 'header'], 'guards' => ['header' => ['driver' => 'header']]],
    'cache' => ['default' => 'array', 'stores' => ['array' => ['driver' => 'array']]],
    'database' => [
        'default' => 'sqlite',
        'connections' => ['sqlite' => ['driver' => 'sqlite', 'database' => "$root/shop.db"]],
    ],
    'logging' => [
        'default' => 'file',
        'channels' => ['file' => ['driver' => 'single', 'path' => "$root/storage/laravel.log"]],
    ],
    'queue' => [
        'default' => 'database',
        'connections' => ['database' => ['driver' => 'database', 'table' => 'jobs', 'queue' => 'default']],
        'failed' => ['driver' => 'null'],
    ],
    'view' => ['paths' => ["$root/resources/views"], 'compiled' => "$root/storage/framework/views"],
];
