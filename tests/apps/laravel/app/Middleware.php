<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

/** Throws and catches around every request. Neither exception is the cause of a failure. */
class Middleware
{
    public function handle($request, $next)
    {
        $this->tryInVain();
        $response = $next($request);
        $this->tryInVain();
        return $response;
    }

    private function tryInVain()
    {
        try {
            throw new \DomainException('harmless');
        } catch (\DomainException) {
        }
    }
}
