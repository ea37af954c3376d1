"""The organization's own blocklist rules, as this device holds them."""

import logging

from edge_agent.folder import Folder, write_private
from edge_agent.identity import Identity
from edge_agent.protocol import frames
from edge_agent.protocol.blocklist.patterns import Rule, digest_of_rules
from edge_agent.protocol.signatures import Purpose, verify
from edge_agent.protocol.upkeep import HeldRules, RuleSet

log = logging.getLogger(__name__)


class Rules:
    """Stored as they were signed. A copy that doesn't verify counts as none, so the Manager sends them anew."""

    def __init__(self, folder: Folder, identity: Identity) -> None:
        self._path, self._identity = folder.rules, identity
        self.rules: list[Rule] = []
        self.held = HeldRules()
        try:
            self._hold(self._open(frames.Rules.model_validate_json(self._path.read_bytes())))
        except FileNotFoundError:
            pass
        except (OSError, ValueError):
            log.warning("%s is damaged, or is another enrolment's. The Manager will send the rules again.", self._path)

    def _open(self, frame: frames.Rules) -> RuleSet:
        if not verify(self._identity.manager_key, frame.signature, Purpose.RULES, frame.seal):
            raise ValueError("not signed by this device's Manager")
        signed = RuleSet.model_validate_json(frame.seal)
        if signed.device != self._identity.device:
            raise ValueError("for another device")
        return signed

    def _hold(self, signed: RuleSet) -> None:
        self.rules, self.held = signed.rules, HeldRules(revision=signed.revision, digest=digest_of_rules(signed.rules))

    def take(self, frame: frames.Rules, link: str) -> None:
        try:
            signed = self._open(frame)
        except ValueError:
            log.warning("Passed over blocklist rules that are not for this device, or that this agent can't read.")
            return
        if signed.link != link or signed.revision <= self.held.revision:
            log.warning("Passed over revision %s of the blocklist rules, which is not new.", signed.revision)
            return
        self._hold(signed)
        log.info("Now holding revision %s of the blocklist rules.", signed.revision)
        try:
            write_private(self._path, frame.model_dump_json())
        except OSError as error:
            log.error("Cannot save the blocklist rules: %s. They hold until the agent stops.", error.strerror)
