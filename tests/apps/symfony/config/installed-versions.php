<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace Composer;

/** Symfony 6 asks Composer about packages, and Debian's come without it. */
class InstalledVersions
{
    public static function isInstalled(string $package): bool
    {
        return false;
    }
}
