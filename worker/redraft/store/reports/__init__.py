"""Reports on jobs and the fleet, read from indexes so that no key is scanned."""
