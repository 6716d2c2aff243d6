<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

use Symfony\Component\EventDispatcher\EventDispatcherInterface;
use Symfony\Component\HttpFoundation\Request;
use Symfony\Component\HttpFoundation\Response;
use Symfony\Component\HttpKernel\Exception\NotFoundHttpException;
use Symfony\Component\HttpKernel\HttpKernelInterface;
use Symfony\Component\Security\Core\Authentication\Token\PreAuthenticatedToken;
use Symfony\Component\Security\Core\Authentication\Token\Storage\TokenStorage;

class OrderController
{
    public function __construct(private \Twig\Environment $twig, private TokenStorage $tokens)
    {
    }

    /** Its rows fetch their customer when asked, as an ORM's lazy relations do. */
    public function list()
    {
        $database = new \PDO('sqlite:' . __DIR__ . '/../shop.db');
        $orders = [];
        foreach ($database->query('SELECT customer_id FROM orders') as [$id]) {
            $orders[] = ['customer' => [$database, "SELECT name FROM customers WHERE id = $id"]];
        }
        return new Response($this->twig->render('orders/list.html.twig', ['orders' => $orders]));
    }

    public function broken()
    {
        return new Response($this->twig->render('orders/broken.html.twig'));
    }

    public function show(Request $request, int $id)
    {
        if ($customer = $request->headers->get('X-Customer')) {
            $this->tokens->setToken(new PreAuthenticatedToken(new Customer($customer), 'main'));
        }
        return $id <= 30 ? new Response("Order $id") : throw new NotFoundHttpException();
    }

    public function delete()
    {
        return new Response('', 204);
    }

    public function forward(Request $request, HttpKernelInterface $kernel)
    {
        $inner = Request::create('/orders/1');
        return $kernel->handle($inner, HttpKernelInterface::SUB_REQUEST);
    }

    public function leave()
    {
        exit('Bye');
    }

    public function ship(EventDispatcherInterface $events)
    {
        $events->dispatch(new \stdClass(), 'order.shipped');
        return new Response('Shipped');
    }

    public function pay()
    {
        $cause = new \LogicException('no card');
        throw new \RuntimeException('payment failed', 0, $cause); // fault: pay
    }
}
