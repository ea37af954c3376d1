"""The pages about runs, and the review that leads to publishing."""
