"""keys-stay-central: a model key is encrypted, write-only, and sent to the endpoint that it was entered for."""

import logging

import pytest

from tests.support.granting import with_logs_granted
from tests.support.model_server import ModelServer, call, error, say
from tests.support.world import logs, stored


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_keys_stay_central_in_no_row_reply_log_job_or_frame(world, model, caplog, protocol):
    caplog.set_level(logging.DEBUG)
    owner, path, key = world.owner, f"orgs/{world.org}/model/", model.api_key
    echo = f"Incorrect API key provided: {key}"
    model.script(say("OK"), error(401, echo), call("recent_logs"), error(400, echo))
    seen = [
        owner.request("PUT", path, model.settings(protocol)),
        owner.request("PUT", path, model.settings(protocol) | {"model": ""}, status=400),
        owner.request("PUT", path, model.settings(protocol) | {"api_key": f"{key} {key}"}, status=400),
        owner.get(path),
        owner.post(f"{path}test/", model.settings(protocol)),
        owner.post(f"{path}test/", model.settings(protocol)),
    ]
    conversation = owner.say("Look.", with_logs_granted(world))
    seen.append(list(world.woken))
    world.work()
    seen += [world.device.link.serve(logs()), owner.follow(conversation), owner.get(f"orgs/{world.org}/audit/")]
    assert seen[-2]["messages"][-1]["kind"] == "provider_error"
    assert key not in f"{seen} {stored()} {caplog.text} {[request.raw for request in model.requests]}"
    assert all(key in str(request.headers) for request in model.requests)


def test_keys_stay_central_a_changed_endpoint_needs_the_key_again(world, model):
    owner, path = world.owner, f"orgs/{world.org}/model/"
    owner.connect_model(model)
    kept = {name: value for name, value in model.settings().items() if name != "api_key"}
    with ModelServer(api_key="") as other:
        moves = [{"base_url": f"{other.url}/v1"}, {"base_url": f"{model.url}/else/v1"}, {"protocol": "anthropic"}]
        for moved in moves:
            for method, url in (("PUT", path), ("POST", f"{path}test/")):
                assert list(owner.request(method, url, kept | moved, status=400)["fields"]) == ["api_key"]
        assert other.requests == model.requests == []

        model.script(say("OK"))
        assert owner.post(f"{path}test/", kept | {"base_url": f"{model.url}/v1/ "})["ok"]

        other.script(say("OK"))
        assert not owner.request("PUT", path, other.settings())["has_key"]
        owner.ask(world.device, "Hello.")
        assert model.api_key not in str(other.requests[0].headers)


def test_keys_stay_central_only_an_admin_in_person_sets_or_tries_one(world, model):
    path = f"orgs/{world.org}/model/"
    world.admin.connect_model(model)
    for caller in (world.operator, world.token):
        caller.request("PUT", path, model.settings(), status=403)
        caller.post(f"{path}test/", model.settings(), status=403)
        caller.request("DELETE", path, status=403)
    world.operator.get(path, status=403)
    assert model.requests == []


def test_keys_stay_central_a_key_in_the_address_is_refused(world, model):
    for url in (f"http://user:{model.api_key}@127.0.0.1:{model.port}/v1", f"{model.url}/v1?key={model.api_key}"):
        refused = world.owner.request(
            "PUT", f"orgs/{world.org}/model/", model.settings() | {"base_url": url}, status=400
        )
        assert model.api_key not in str(refused)
