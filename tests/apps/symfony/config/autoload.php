<?php
/* SPDX-License-Identifier: Apache-2.0 */
require 'Symfony/Bundle/FrameworkBundle/autoload.php';
require_once 'Symfony/Bundle/TwigBundle/autoload.php';
require_once 'Symfony/Component/Messenger/autoload.php';
require_once 'Symfony/Component/Runtime/autoload.php';
require_once 'Symfony/Component/Security/Core/autoload.php';
require_once __DIR__ . '/installed-versions.php';
spl_autoload_register(function ($class) {
    if (str_starts_with($class, 'App\\')) {
        require __DIR__ . '/../src/' . substr($class, 4) . '.php';
    }
});
