"""HTTP: the page, its API and client, metrics and health."""
