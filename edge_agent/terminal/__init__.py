"""A shell on a pseudo-terminal, served to a browser. Only `posix` and its `keeper` know the operating system."""
