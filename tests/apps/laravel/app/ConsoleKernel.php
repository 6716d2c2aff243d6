<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

use Illuminate\Console\Scheduling\Schedule;

class ConsoleKernel extends \Illuminate\Foundation\Console\Kernel
{
    protected function commands()
    {
        $this->command('shop:queue {jobs*}', function (array $jobs) {
            foreach ($jobs as $job) {
                dispatch(app("App\\$job"));
            }
        });
        $this->command('report:daily', fn () => (new SendInvoices())->handle());
    }

    protected function schedule(Schedule $schedule)
    {
        $schedule->call(fn () => (new SendInvoices())->handle())->name('invoices');
        $schedule->call(fn () => (new ChargeCard())->handle());
        $schedule->exec('false');
    }
}
