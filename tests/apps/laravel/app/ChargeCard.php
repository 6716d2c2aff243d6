<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

class ChargeCard implements \Illuminate\Contracts\Queue\ShouldQueue
{
    public function handle()
    {
        throw new \DomainException('The card was declined'); // fault: charge
    }
}
