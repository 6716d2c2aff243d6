<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

class Customer extends \Illuminate\Foundation\Auth\User
{
}
