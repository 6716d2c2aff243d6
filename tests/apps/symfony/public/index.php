<?php
/* SPDX-License-Identifier: Apache-2.0 */
// What Composer's autoload_runtime.php does. The request is freed when the runner returns.
require __DIR__ . '/../config/autoload.php';

$runtime = new Symfony\Component\Runtime\SymfonyRuntime(['env' => 'prod', 'debug' => false]);
exit($runtime->getRunner(new App\Kernel('prod', false))->run());
