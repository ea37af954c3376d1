"""Docker and Podman, through their own programs."""

from edge_agent.evidence.programs import run
from edge_agent.evidence.release import Guarded
from edge_agent.evidence.tail import LEAD_IN_LINES, last_lines
from edge_agent.protocol.evidence import Container, ContainerList, ContainerListInput, ContainerLogsInput, Logs

_ENGINES = ("docker", "podman")
_FORMAT = "{{.ID}}\t{{.Names}}\t{{.Image}}\t{{.State}}\t{{.Status}}"
_NO_ENGINE = "Neither Docker nor Podman is installed on this machine."


def container_list(given: ContainerListInput) -> ContainerList:
    # By id, because `docker` may be Podman under another name.
    found: dict[str, Container] = {}
    problems = []
    answered = cut = False
    for engine in _ENGINES:
        ran = run([engine, "ps", *(["--all"] if given.include_stopped else []), "--format", _FORMAT])
        if ran and ran.ok:
            answered, cut = True, cut or ran.cut
            for line in ran.output.split("\n"):
                if len(columns := line.split("\t")) == 5:
                    key, name, image, state, status = columns
                    found.setdefault(key, Container(id=key, name=name, image=image, state=_state(state), status=status))
        elif ran:
            problems.append(f"{engine.title()} is installed but did not answer: {ran.errors.strip()}")
    containers = sorted(found.values(), key=lambda container: container.state != "running")
    return ContainerList(
        containers=containers[: given.limit],
        truncated=cut or len(containers) > given.limit,
        unavailable="\n".join(problems) or (None if answered else _NO_ENGINE),
    )


def container_logs(given: ContainerLogsInput, redactor: Guarded) -> Logs:
    wanted = given.lines + LEAD_IN_LINES
    problems = []
    for engine in _ENGINES:
        ran = run([engine, "logs", "--timestamps", "--tail", str(wanted), given.container], merge=True)
        if ran and ran.ok:
            source = f"{engine} container {given.container}"
            more = ran.cut or ran.output.count("\n") >= wanted
            return last_lines(source, ran.output, redactor, count=given.lines, contains=None, more=more)
        if ran and "no such container" in ran.output.lower():
            problems.append(f"{engine.title()} has no container named {given.container}.")
        elif ran:
            said = last_lines(engine, ran.output, redactor, count=3, contains=None, more=ran.cut).lines
            problems.append(f"{engine.title()} is installed but gave no logs: {' '.join(said)}")
    return Logs(source=f"container {given.container}", unavailable="\n".join(problems) or _NO_ENGINE)


def _state(shown: str) -> str:
    # Older Podman prints the status here too, such as `Up 2 hours ago`.
    word = shown.partition(" ")[0].lower()
    return "running" if word == "up" else word
