<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

class OrderResource extends \Illuminate\Http\Resources\Json\JsonResource
{
    public function toArray($request)
    {
        return ['id' => $this->id, 'customer' => $this->customer->name]; // fault: resource
    }
}
