"""Minimal workers that run the standard job on other queue libraries."""
