"""Each protocol's token counts, as three kinds of input that don't overlap.

A server that gives its input and no cache figures counts as having no cache.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from apps.assistant.providers.types import Usage

_MAX_COUNT = 2**31 - 1


def _sound(*counts: Any) -> bool:
    return all(count is None or (type(count) is int and 0 <= count <= _MAX_COUNT) for count in counts)


def from_openai(reported: Mapping[str, Any]) -> Usage:
    """`prompt_tokens` includes what was read from the cache and written to it."""
    details = reported.get("prompt_tokens_details")
    details = details if isinstance(details, dict) else {}
    prompt, output, total = (reported.get(f"{name}_tokens") for name in ("prompt", "completion", "total"))
    hit, miss = reported.get("prompt_cache_hit_tokens"), reported.get("prompt_cache_miss_tokens")
    cached, written = details.get("cached_tokens"), details.get("cache_write_tokens")
    if not _sound(prompt, output, total, hit, miss, cached, written):
        return Usage()
    if prompt is None:
        return Usage(output=output)
    if prompt == 0 or (total is not None and output is not None and total != prompt + output):
        return Usage()
    claims = {hit, cached, None if miss is None else prompt - miss} - {None}
    read, written = max((claim or 0 for claim in claims), default=0), written or 0
    if len(claims) > 1 or read < 0 or read + written > prompt:
        return Usage(output=output)
    return Usage(prompt - read - written, read, written, output)


def from_anthropic(reports: Sequence[Mapping[str, Any]]) -> Usage:
    """`input_tokens` leaves the cache out. A stream reports running totals, so a count may rise but never fall."""
    names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
    series = [[report[name] for report in reports if report.get(name) is not None] for name in names]
    fresh, read, written, output = (_sound(*counts) and counts == sorted(counts) for counts in series)
    # The opening report's output count is a placeholder.
    final = reports[-1].get("output_tokens") if output and len(reports) > 1 else None
    if not (fresh and read and written and series[0]):
        return Usage(output=final)
    inputs = [counts[-1] if counts else 0 for counts in series[:3]]
    return Usage(inputs[0], inputs[1], inputs[2], final) if any(inputs) else Usage(output=final)
