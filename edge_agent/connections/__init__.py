"""A person's connection to this device. The daemon admits it (`door`), and a process of its own serves it."""
