"""history-stays: the end of a grant takes nothing out of the context, and the context is no permission."""

import pytest

from tests.support.granting import go_on, granted, pass_time, read_log, revoke, standings
from tests.support.model_server import say
from tests.support.world import logs


@pytest.mark.parametrize("ending", ["expired", "revoked"])
def test_history_stays_when_its_grant_ends_and_permits_nothing(world, model, ending):
    conversation, grant = granted(world, model)
    go_on(world, model, conversation, read_log(), say("Read."))
    world.device.link.serve(logs("an old line"))
    world.work()
    before = model.requests[-1].raw["messages"]
    assert "an old line" in before[-1]["content"]
    revoke(world.owner, grant) if ending == "revoked" else pass_time(world, 3 * 86_400)
    world.scan()
    conversation = go_on(world, model, conversation, read_log(), say("Not again."))
    assert model.requests[-1].raw["messages"][: len(before)] == before
    assert standings(conversation) == [("succeeded", None), ("blocked", "no_grant")]
