"""The fleet's rate limiter for each model. lib/rate_limiter.lua explains its algorithm."""
