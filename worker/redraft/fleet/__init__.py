"""The worker, which claims jobs from Redis, runs them within their limits, and requeues them."""
