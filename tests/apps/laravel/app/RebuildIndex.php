<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

class RebuildIndex implements \Illuminate\Contracts\Queue\ShouldQueue
{
    public $timeout = 1;

    public function handle()
    {
        sleep(600);
    }
}
