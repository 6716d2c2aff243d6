<h1>Average</h1>
<p>{{ intdiv(1, 0) }}</p>
