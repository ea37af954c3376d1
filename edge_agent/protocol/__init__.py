"""What the Manager and the agent agree on. Pure: no I/O, no clock, no Django."""

RELEASE = "0.1.0"

# Link protocols that this release speaks. Adding an optional field or a frame type needs no new number.
VERSIONS = (1,)

# A folder that holds a file of this name is out of reach of every read and file operation.
PRIVATE_MARKER = ".lcxl-private"
