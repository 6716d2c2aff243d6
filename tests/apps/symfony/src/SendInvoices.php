<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

class SendInvoices
{
}
