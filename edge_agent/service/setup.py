"""`lcxl-agent install-service` and `uninstall-service`, on any system."""

from edge_agent import config, running, service
from edge_agent.errors import NoService
from edge_agent.folder import Folder
from edge_agent.identity import Identity
from edge_agent.program import own_command


def install(folder: Folder, *, user: str | None, lasting: bool) -> list[str]:
    """Returns what to tell the person, once the agent is connected. A repeat that changes nothing restarts nothing."""
    identity = Identity.require(folder)
    config.load(folder.config)
    done = service.manager().install(folder, own_command(), user=user, lasting=lasting)
    try:
        running.stop(folder, unless=done.service.pid())  # One that was started by hand would keep the service out.
        done.service.start(anew=done.changed)
    except NoService:
        if done.is_new:
            done.service.remove()
        raise
    return [running.await_service(folder, identity, done.service), *done.notes]


def uninstall(folder: Folder | None) -> list[str]:
    """Returns what was removed. Commands that are running go on."""
    found = service.manager().find(folder)
    return found.remove() if found else []
