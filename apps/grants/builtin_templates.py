"""The templates that every organization has. They are for Linux, and run as the agent's own user."""

from edge_agent.protocol.templates import Param, Template
from edge_agent.protocol.terms import OpClass

# Services only: `systemctl start poweroff.target` is no mere write.
_UNIT = Param(
    type="string",
    description="The service, such as nginx. The ending .service is optional.",
    pattern=r"[A-Za-z0-9_][A-Za-z0-9_@:-]*(\.[0-9][A-Za-z0-9_@:-]*)*(\.service)?",
)
_CONTAINER = Param(type="string", description="The container's name or id.", pattern=r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_HOST = Param(type="string", description="A host name or an IP address.", pattern=r"[A-Za-z0-9_:][A-Za-z0-9_.:-]*")
_FOLDER = Param(type="path", description="The folder to look in.", default="/")


def _template(name: str, op_class: OpClass, description: str, argv: str, **params: Param) -> Template:
    return Template(name=name, description=description, argv=argv.split(" "), params=params, op_class=op_class)


_ALL = [
    _template("disk_free", OpClass.READ, "Show used and free space on each file system.", "df -h"),
    _template("inodes_free", OpClass.READ, "Show used and free inodes on each file system.", "df -i"),
    _template(
        "folder_sizes",
        OpClass.READ,
        "Show the size of each folder in a folder, staying on one file system.",
        "du -x -h --max-depth={depth} {path}",
        path=_FOLDER,
        depth=Param(type="integer", description="How many levels to list.", default=1, minimum=1, maximum=5),
    ),
    _template(
        "large_files",
        OpClass.READ,
        "List the files above a size, with their size in bytes, staying on one file system.",
        r"find {path} -xdev -type f -size +{megabytes}M -printf %s\t%p\n",
        path=_FOLDER,
        megabytes=Param(type="integer", description="List files larger than this.", default=100, minimum=1),
    ),
    _template("uptime", OpClass.READ, "Show how long the machine has been up, and its load.", "uptime"),
    _template("memory", OpClass.READ, "Show used and free memory and swap.", "free -h"),
    _template(
        "pending_upgrades",
        OpClass.READ,
        "List the packages that have an upgrade, as of the last apt update (Debian, Ubuntu).",
        "apt list --upgradable",
    ),
    _template("ping", OpClass.OPEN, "Send four pings from the device to a host.", "ping -c 4 -w 10 {host}", host=_HOST),
    _template(
        "dns_lookup", OpClass.OPEN, "Look a name up as programs on the device do.", "getent ahosts {host}", host=_HOST
    ),
    _template("start_service", OpClass.WRITE, "Start a service.", "systemctl start {unit}", unit=_UNIT),
    _template(
        "stop_service",
        OpClass.WRITE,
        "Stop a service. It stays down until something starts it.",
        "systemctl stop {unit}",
        unit=_UNIT,
    ),
    _template(
        "restart_service", OpClass.WRITE, "Stop a service and start it again.", "systemctl restart {unit}", unit=_UNIT
    ),
    _template(
        "reload_service",
        OpClass.WRITE,
        "Have a service read its configuration again, without stopping it.",
        "systemctl reload {unit}",
        unit=_UNIT,
    ),
    _template(
        "restart_container",
        OpClass.WRITE,
        "Stop a Docker container and start it again.",
        "docker restart {container}",
        container=_CONTAINER,
    ),
    _template(
        "clean_package_cache",
        OpClass.WRITE,
        "Delete downloaded package files, which apt can fetch again (Debian, Ubuntu).",
        "apt-get clean",
    ),
    _template(
        "vacuum_journal",
        OpClass.DESTRUCTIVE,
        "Delete the oldest archived journal files, for good, until the rest fit in a size.",
        "journalctl --vacuum-size={megabytes}M",
        megabytes=Param(type="integer", description="How much to keep.", default=500, minimum=1),
    ),
    _template(
        "signal_process",
        OpClass.DESTRUCTIVE,
        "Send a signal to one process. It may lose work that it has not saved.",
        "kill -s {signal} {pid}",
        signal=Param(
            type="choice",
            description="TERM asks it to end; KILL ends it at once.",
            default="TERM",
            choices=["TERM", "INT", "HUP", "KILL", "USR1", "USR2"],
        ),
        pid=Param(type="integer", description="The process id.", minimum=2, maximum=1 << 22),
    ),
    _template(
        "reboot",
        OpClass.DESTRUCTIVE,
        "Restart the machine in one minute, which leaves time to report that it will.",
        "shutdown -r +1",
    ),
]
BUILT_IN: dict[str, Template] = {template.name: template for template in _ALL}
