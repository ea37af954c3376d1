"""The built-in reads: typed, bounded and redacted before anything leaves the device."""

from collections.abc import Callable
from typing import Any

from edge_agent.evidence import containers, disks, logs, network, processes, services, system
from edge_agent.evidence.reach import Reach, ReadError, refusal
from edge_agent.evidence.release import Guarded, release, short
from edge_agent.evidence.system import health, os_name
from edge_agent.protocol.base import Strict
from edge_agent.protocol.evidence import Evidence
from edge_agent.protocol.terms import DeviceReason
from edge_agent.redaction import Redactor

__all__ = ["HANDLED", "Reach", "ReadError", "collect", "health", "os_name", "refusal"]

_HANDLERS: dict[str, Callable[[Any, Reach, Guarded], Evidence]] = {
    "system_info": lambda given, reach, redactor: system.system_info(),
    "process_list": lambda given, reach, redactor: processes.process_list(given, redactor),
    "network_ports": lambda given, reach, redactor: network.network_ports(given),
    "disk_usage": lambda given, reach, redactor: disks.disk_usage(given),
    "service_status": lambda given, reach, redactor: services.service_status(given),
    "recent_logs": logs.recent_logs,
    "container_list": lambda given, reach, redactor: containers.container_list(given),
    "container_logs": lambda given, reach, redactor: containers.container_logs(given, redactor),
}
HANDLED = frozenset(_HANDLERS)


def collect(op: str, given: Strict, reach: Reach, redactor: Redactor) -> dict[str, Any]:
    """The operation's output as JSON data. Blocks, and may be called from several threads. Raises ReadError."""
    if op not in HANDLED:
        raise ReadError(DeviceReason.UNSUPPORTED, "This device's agent doesn't know that read.")
    guarded = Guarded(redactor)
    try:
        if refused := refusal(op, given, reach):
            raise ReadError(DeviceReason.POLICY, refused)
        return release(_HANDLERS[op](given, reach, guarded), guarded)
    except ReadError as error:
        if error.reason is DeviceReason.REDACTION_FAILED:
            raise
        reason, detail = error.reason, error.detail
    except Exception as error:
        reason, detail = DeviceReason.READ_ERROR, f"The read failed: {type(error).__name__}: {error}"
    raise ReadError(reason, short(detail, guarded))
