<h1>Orders</h1>
@foreach ($orders as $order)
    @include('orders.row')
@endforeach
