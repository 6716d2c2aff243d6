<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

class SendInvoices implements \Illuminate\Contracts\Queue\ShouldQueue
{
    public function handle()
    {
        foreach (Order::all() as $order) {
            $order->customer->name; // fault: invoices
        }
    }
}
