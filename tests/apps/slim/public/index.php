<?php
/* SPDX-License-Identifier: Apache-2.0 */
require 'Slim/autoload.php';

$app = new Slim\App();
$app->get('/', fn ($request, $response) => $response->write('Shop'));
$app->get('/users/{name}', fn ($request, $response) => $response->write('Hello'));
$app->get('/orders/{id}/pay', function () {
    throw new RuntimeException('payment failed'); // fault: pay
});
$app->run();
