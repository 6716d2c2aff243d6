<p>{{ usleep(60000) }}</p>
