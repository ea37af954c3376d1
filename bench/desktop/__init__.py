"""What the desktop benchmarks share. docs/benchmarks-desktop.md gives the method."""
