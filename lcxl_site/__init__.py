"""Settings, routes, the `lcxl` command and the runtimes."""
