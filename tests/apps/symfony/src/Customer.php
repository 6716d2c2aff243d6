<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

use Symfony\Component\Security\Core\User\UserInterface;

class Customer implements UserInterface
{
    public function __construct(private int $id)
    {
    }

    public function getUserIdentifier(): string
    {
        return "customer$this->id@example.com";
    }

    public function getUsername()
    {
        return $this->getUserIdentifier();
    }

    public function getRoles(): array
    {
        return [];
    }

    public function getPassword()
    {
    }

    public function getSalt()
    {
    }

    public function eraseCredentials()
    {
    }
}
