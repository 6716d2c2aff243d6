<?php
/* SPDX-License-Identifier: Apache-2.0 */
use Illuminate\Contracts;
use Illuminate\Foundation;

require 'Illuminate/autoload.php';
require_once 'GuzzleHttp/autoload.php';
spl_autoload_register(function ($class) {
    if (str_starts_with($class, 'App\\')) {
        require __DIR__ . '/../app/' . substr($class, 4) . '.php';
    }
});

$app = new Foundation\Application(dirname(__DIR__));
$app->singleton(Contracts\Http\Kernel::class, App\Kernel::class);
$app->singleton(Contracts\Console\Kernel::class, App\ConsoleKernel::class);
$app->singleton(Contracts\Debug\ExceptionHandler::class, Foundation\Exceptions\Handler::class);
$app->booted(fn () => require __DIR__ . '/../routes/web.php');
return $app;
