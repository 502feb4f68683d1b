"""Delivery of webhook messages, signed as the Standard Webhooks specification requires."""
