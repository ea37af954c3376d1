"""Text that one database takes and the other doesn't. `make test` runs these on both."""

from tests.support.world import output


def test_nul_in_a_result_is_stored_visibly_replaced(world):
    action = world.owner.start(world.device)
    world.device.link.end(action, result=output("a\ufffd\0b"))
    assert world.owner.reload(action)["result"]["stdout"] == "a\ufffd\ufffdb"
