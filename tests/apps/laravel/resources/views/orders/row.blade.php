<p>{{ $order->id }}: {{ $order->customer->name }}</p>
