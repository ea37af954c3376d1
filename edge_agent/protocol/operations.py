"""Every operation, defined once. Tool schemas, validation, cards and audit all come from here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from edge_agent.protocol import evidence, files
from edge_agent.protocol.base import Strict, Wire
from edge_agent.protocol.commands import CommandResult, ExecInput
from edge_agent.protocol.terms import Capability, OpClass, ResourceKind

Input = TypeVar("Input", bound=Strict)


@dataclass(frozen=True)
class Need:
    """The permission that one typed input needs, and the thing that it is needed for."""

    capability: Capability
    # An absolute path, or a name. None where the operation is about the device as a whole.
    resource: str | None = None


@dataclass(frozen=True)
class Operation(Generic[Input]):
    name: str
    title: str
    description: str
    input: type[Input]
    output: type[Wire]
    need: Callable[[Input], Need]
    op_class: OpClass = OpClass.READ
    resources: ResourceKind = ResourceKind.NONE


def _system(_: Strict) -> Need:
    return Need(Capability.SYSTEM)


def _command(given: ExecInput) -> Need:
    if given.template:
        return Need(Capability.TEMPLATE, given.template)
    return Need(Capability.FREE_FORM, given.command or "")


def _reading(given: files.FileInput) -> Need:
    return Need(Capability.READ_FILES, given.path)


def _writing(given: files.FileInput) -> Need:
    return Need(Capability.WRITE_FILES, given.path)


EXEC = Operation(
    "exec",
    "Command",
    "Propose a command: a template with its params where one fits, otherwise free-form text for a shell. "
    "Nothing runs until a person approves that exact command.",
    ExecInput,
    CommandResult,
    _command,
    OpClass.WRITE,  # A template states its own class.
    ResourceKind.COMMAND,
)

_ALL: list[Operation[Any]] = [
    Operation(
        "system_info",
        "System information",
        "Operating system, uptime, CPU, load, memory and disks.",
        evidence.NoInput,
        evidence.SystemInfo,
        _system,
    ),
    Operation(
        "process_list",
        "Processes",
        "The processes that use the most CPU or memory.",
        evidence.ProcessListInput,
        evidence.ProcessList,
        _system,
    ),
    Operation(
        "network_ports",
        "Network ports",
        "Listening ports, or all connections, with the process behind each.",
        evidence.NetworkPortsInput,
        evidence.NetworkPorts,
        _system,
    ),
    Operation(
        "disk_usage",
        "Disk usage",
        "How full each disk is, and the largest folders and files under a path.",
        evidence.DiskUsageInput,
        evidence.DiskUsage,
        _system,
    ),
    Operation(
        "service_status",
        "Services",
        "The state of one system service, or of all of them.",
        evidence.ServiceStatusInput,
        evidence.ServiceStatus,
        _system,
    ),
    Operation(
        "recent_logs",
        "Recent logs",
        "The last lines of the system journal, of one service's journal, or of a log file.",
        evidence.RecentLogsInput,
        evidence.Logs,
        lambda given: Need(Capability.LOGS, given.path or given.unit or "journal"),
        resources=ResourceKind.LOG,
    ),
    Operation(
        "container_list",
        "Containers",
        "Docker or Podman containers and their state.",
        evidence.ContainerListInput,
        evidence.ContainerList,
        lambda _: Need(Capability.CONTAINERS),
    ),
    Operation(
        "container_logs",
        "Container logs",
        "The last lines that one container wrote.",
        evidence.ContainerLogsInput,
        evidence.Logs,
        lambda given: Need(Capability.LOGS, given.container),
        resources=ResourceKind.CONTAINER,
    ),
    Operation(
        "list_files",
        "List files",
        "The files and folders in one folder, with size, time of change and version.",
        files.ListFilesInput,
        files.FileList,
        _reading,
        resources=ResourceKind.FOLDER,
    ),
    Operation(
        "search_files",
        "Search files",
        "Find files under a folder by name, or lines in them by text. Links are not followed.",
        files.SearchFilesInput,
        files.FileSearch,
        _reading,
        resources=ResourceKind.FOLDER,
    ),
    Operation(
        "read_file",
        "Read a file",
        "A text file's lines, with secrets redacted, and the version that an edit needs.",
        files.ReadFileInput,
        files.FileText,
        _reading,
        resources=ResourceKind.FOLDER,
    ),
    Operation(
        "create_file",
        "Create a file",
        "Propose a new text file. It never replaces one. Nothing is written until a person approves.",
        files.CreateFileInput,
        files.FileWritten,
        _writing,
        OpClass.WRITE,
        resources=ResourceKind.FOLDER,
    ),
    Operation(
        "edit_file",
        "Edit a file",
        "Propose replacing one passage of a file that was read. Nothing is written until a person approves.",
        files.EditFileInput,
        files.FileWritten,
        _writing,
        OpClass.WRITE,
        resources=ResourceKind.FOLDER,
    ),
    Operation(
        "trash_file",
        "Move a file to the trash",
        "Propose moving one file to the device's trash. Nothing is moved until a person approves.",
        files.TrashFileInput,
        files.FileTrashed,
        _writing,
        OpClass.DESTRUCTIVE,
        resources=ResourceKind.FOLDER,
    ),
    EXEC,
]
OPERATIONS = {operation.name: operation for operation in _ALL}
