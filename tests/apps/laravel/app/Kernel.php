<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

class Kernel extends \Illuminate\Foundation\Http\Kernel
{
    protected $middleware = [Middleware::class];
}
