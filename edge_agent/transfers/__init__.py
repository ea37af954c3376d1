"""A files connection: a person browses, transfers and tidies up. docs/transfers.md describes it."""
