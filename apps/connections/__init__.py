"""A person at a device's desktop, terminal or files: who may connect, for how long, and the record of it."""
