"""The file operations. Each runs in a process of its own; the daemon imports none of this."""
