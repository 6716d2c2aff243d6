<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

use Symfony\Component\Messenger\Handler\MessageSubscriberInterface;
use Symfony\Component\Messenger\MessageBusInterface;

class Jobs implements MessageSubscriberInterface
{
    public function __construct(private MessageBusInterface $bus)
    {
    }

    public static function getHandledMessages(): iterable
    {
        yield SendInvoices::class => ['method' => 'sendInvoices'];
        yield ChargeCard::class => ['method' => 'chargeCard'];
        yield RebuildIndex::class => ['method' => 'rebuildIndex'];
    }

    /** The queue is in memory, so the worker fills it as it starts. */
    public function fillQueue()
    {
        foreach (explode(' ', getenv('MESSAGES')) as $name) {
            $this->bus->dispatch(new ("App\\$name")());
        }
    }

    public function sendInvoices(SendInvoices $message)
    {
        $db = new \PDO('sqlite:' . __DIR__ . '/../shop.db');
        foreach ($db->query('SELECT customer_id FROM orders')->fetchAll() as [$id]) {
            $db->query("SELECT name FROM customers WHERE id = $id"); // fault: invoices
        }
    }

    public function chargeCard(ChargeCard $message)
    {
        throw new \DomainException('The card was declined'); // fault: charge
    }

    public function rebuildIndex(RebuildIndex $message)
    {
        echo "rebuilding\n";
        sleep(600);
    }
}
