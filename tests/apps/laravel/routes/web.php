<?php
/* SPDX-License-Identifier: Apache-2.0 */
use App\OrderController;
use Illuminate\Support\Facades\Auth;
use Illuminate\Support\Facades\Event;
use Illuminate\Support\Facades\Route;

Auth::viaRequest('header', fn ($request) => App\Customer::find($request->header('X-Customer')));
Event::listen(App\OrderShipped::class, App\Warehouse::class);

Route::get('/', [OrderController::class, 'page']);
Route::get('/lazy', [OrderController::class, 'lazyPage']);
Route::get('/broken', [OrderController::class, 'brokenPage']);
Route::view('/slow-view', 'orders.slow');
Route::get('/api/orders', [OrderController::class, 'resources']);
Route::get('/import', [OrderController::class, 'import']);
Route::get('/rates', [OrderController::class, 'rates']);
Route::get('/orders/{order}', [OrderController::class, 'show']);
Route::put('/orders/{order}', [OrderController::class, 'update']);
Route::delete('/orders/{order}', fn () => response()->noContent());
Route::get('/orders/{order}/ship', [OrderController::class, 'ship']);
Route::get('/orders/{order}/pay', [OrderController::class, 'pay']);
Route::get('/orders/{order}/refund', [OrderController::class, 'refund']);
Route::get('/users/{name}', fn ($name) => "Hello, $name");
Route::get('/stuck/{name}', fn () => sleep(60));
