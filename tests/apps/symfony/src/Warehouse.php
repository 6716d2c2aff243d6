<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

class Warehouse
{
    public function __invoke()
    {
        usleep(60000); // fault: listener
    }
}
