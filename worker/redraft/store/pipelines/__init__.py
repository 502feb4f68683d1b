"""The pipelines that workers have published."""
