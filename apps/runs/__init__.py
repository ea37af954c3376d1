"""Runs of tasks: starting each once, settling it from the records, and what a person does with one."""
