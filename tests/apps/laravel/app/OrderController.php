<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

use Illuminate\Http\Request;
use Illuminate\Support\Facades\DB;
use Illuminate\Support\Facades\Http;

class OrderController
{
    public function page()
    {
        return view('orders.list', ['orders' => Order::with('customer')->get()]);
    }

    public function lazyPage()
    {
        return view('orders.list', ['orders' => Order::all()]);
    }

    public function brokenPage()
    {
        return view('orders.broken');
    }

    public function resources()
    {
        return OrderResource::collection(Order::all());
    }

    public function show($order)
    {
        return ['order' => Order::findOrFail($order), 'viewer' => auth()->id()];
    }

    public function update(Request $request)
    {
        return $request->validate(['total' => 'required|integer']);
    }

    public function import()
    {
        for ($id = 1; $id <= 30; $id++) {
            Order::updateOrCreate(['id' => $id], ['total' => $id * 10]); // fault: import
        }
    }

    public function rates(Request $request)
    {
        return Http::get($request->root() . '/slow.php')->json(); // fault: rates
    }

    public function ship()
    {
        event(new OrderShipped());
    }

    public function pay()
    {
        $cause = new \LogicException('no card');
        throw new \RuntimeException('payment failed', 0, $cause); // fault: pay
    }

    public function refund()
    {
        DB::transaction(function () {
            DB::select('SELECT * FROM refunds'); // fault: refund
        });
    }
}
