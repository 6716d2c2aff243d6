<?php
/* SPDX-License-Identifier: Apache-2.0 */
namespace App;

use Symfony\Bundle;
use Symfony\Component\DependencyInjection\Loader\Configurator\ContainerConfigurator;
use Symfony\Component\Messenger\Event\WorkerStartedEvent;
use Symfony\Component\Routing\Loader\Configurator\RoutingConfigurator;
use Symfony\Component\Security\Core\Authentication\Token\Storage\TokenStorage;

class Kernel extends \Symfony\Component\HttpKernel\Kernel
{
    use Bundle\FrameworkBundle\Kernel\MicroKernelTrait;

    public function registerBundles(): iterable
    {
        return [new Bundle\FrameworkBundle\FrameworkBundle(), new Bundle\TwigBundle\TwigBundle()];
    }

    public function getProjectDir(): string
    {
        return dirname(__DIR__);
    }

    protected function configureContainer(ContainerConfigurator $container): void
    {
        $container->extension('framework', ['secret' => 'planted', 'http_method_override' => true]);
        $container->extension('framework', ['messenger' => [
            'transports' => ['queue' => ['dsn' => 'in-memory://', 'retry_strategy' => ['max_retries' => 0]]],
            'routing' => ['*' => 'queue'],
        ]]);
        $services = $container->services()->defaults()->autowire()->autoconfigure();
        $services->set(TokenStorage::class);
        $services->set(OrderController::class)->tag('controller.service_arguments');
        $services->set(Jobs::class)
            ->tag('kernel.event_listener', ['event' => WorkerStartedEvent::class, 'method' => 'fillQueue']);
        $services->set(Warehouse::class)->tag('kernel.event_listener', ['event' => 'order.shipped']);
    }

    protected function configureRoutes(RoutingConfigurator $routes): void
    {
        foreach ([
            'list' => ['GET', '/'],
            'broken' => ['GET', '/broken'],
            'show' => ['GET', '/orders/{id}'],
            'delete' => ['DELETE', '/orders/{id}'],
            'forward' => ['GET', '/orders/{id}/forward'],
            'leave' => ['GET', '/orders/{id}/leave'],
            'ship' => ['GET', '/orders/{id}/ship'],
            'pay' => ['GET', '/orders/{id}/pay'],
        ] as $action => [$method, $path]) {
            $routes->add("order_$action", $path)->methods([$method])
                ->controller([OrderController::class, $action]);
        }
    }
}
