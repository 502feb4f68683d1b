"""Git support for `redraft edit`: `--since` and `--diff`."""
