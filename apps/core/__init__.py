"""Small things that every app uses: ids, errors, jobs, wake-ups, keys. No models."""
