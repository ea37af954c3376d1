"""One template or read on many devices."""
