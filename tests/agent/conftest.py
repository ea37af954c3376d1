from tests.support.scripted_manager import device_fixture, link_fixture, manager_fixture  # noqa: F401
