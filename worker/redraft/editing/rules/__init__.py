"""A request's `rules`: length limits, banned words, a glossary and the checks of plugins.

This package writes their lines for the prompt, and finds their violations.
"""
