"""The operator's configuration: environment variables, `.env` and `redraft.toml`."""
