"""The webhook messages that await delivery."""
