<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

class CancelOrder implements \Illuminate\Contracts\Queue\ShouldQueue
{
    use \Illuminate\Queue\InteractsWithQueue;

    public function handle()
    {
        $this->fail();
    }
}
