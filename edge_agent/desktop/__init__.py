"""The remote desktop. The daemon imports parts of this package, so this file imports nothing."""
