"""A request's language changes what its sender reads, and nothing else."""

# ruff: noqa: RUF001  (Chinese has its own comma.)

import html
import json
import re

import pytest
from django.utils import translation
from django.utils.timezone import now

from apps.actions.states import State
from apps.audit import trail
from apps.core.ids import ID_PATTERN
from apps.core.language import translated
from apps.portal.templatetags.formats import duration
from apps.schedules.timing import in_words
from tests.support.browser import words_of
from tests.support.granting import decide, wants
from tests.support.model_server import call, say
from tests.support.routes import all_routes, fill, fillings, parameters, populate
from tests.support.world import Caller, stored

CHINESE = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}
HAN = re.compile("[\u3000-\u9fff\uff00-\uffef]+")


def chinese(caller):
    caller.headers |= CHINESE
    return caller


def post_form(caller, path, fields, **headers):
    return caller.client.post(path, fields, headers=caller.headers | headers)


def test_the_cookie_beats_the_browser_and_the_switch_stays_on_this_site(world):
    visitor = Caller(world)

    def language(**headers):
        response = visitor.send("GET", "/accounts/login/", **headers)
        [tag] = re.findall('<html lang="(.*?)"', response.text)
        assert response["Content-Language"] == tag
        return tag

    assert [language(), language(**CHINESE), language(**{"Accept-Language": "de"})] == ["en", "zh-hans", "en"]
    assert post_form(visitor, "/language/", {"language": "en", "next": "/a/?b=c"})["Location"] == "/a/?b=c"
    assert language(**CHINESE) == "en"
    assert post_form(visitor, "/language/", {"language": "zh-hans", "next": "//example.com/"})["Location"] == "/"
    post_form(visitor, "/language/", {"language": "../nonsense"})
    assert language() == "zh-hans"
    assert translation.get_language() == "en", "The language outlived its request."


def test_the_scripts_catalog_is_kept_only_under_its_own_version(world):
    assert "catalog.js" not in world.nobody.send("GET", "/accounts/login/").text
    page = world.nobody.send("GET", "/accounts/login/", **CHINESE).text
    address = html.unescape(re.search('src="(/language/catalog.js.*?)"', page)[1])
    script = world.nobody.send("GET", address)  # The address names the language, whatever the browser asks for.
    assert json.dumps("已复制") in script.text
    assert "immutable" in script["Cache-Control"]
    assert world.nobody.send("GET", f"{address}0")["Cache-Control"] == "no-store"
    assert world.nobody.send("GET", "/language/catalog.js?language=xx").status_code == 404


def test_a_person_is_refused_in_their_language_and_a_token_in_english(world):
    def refusal(caller):
        return caller.propose(world.device, template="nope", status=400, code="invalid")

    english = refusal(world.token)
    assert refusal(chinese(world.token)) == english
    shown = refusal(chinese(world.owner))
    assert shown["fields"] == {"input.template": ["没有名为 nope 的模板"]}
    assert shown["detail"] == "input.template: 没有名为 nope 的模板"
    form = post_form(world.owner, f"/devices/{world.device.id}/run/", {"timeout_s": "x"}, **{"HX-Request": "true"})
    assert form.json()["fields"]["input.timeout_s"] == ["必须是整数"]


def test_the_model_is_sent_the_same_bytes_in_either_language(world, model, time_machine):
    time_machine.move_to(now(), tick=False)

    def sent(owner):
        before, device = len(model.requests), owner.add_device()
        owner.connect_model(model)
        model.script(call("exec", command="true"), call("exec", template="nope"), wants(), say("Done."))
        conversation = owner.ask(device, "Look.")
        owner.do("deny", conversation["actions"][0])
        decide(owner, owner.follow(conversation)["permission_requests"][0])
        owner.follow(conversation)
        model.script(call("exec", command="false"), say("Again."))
        owner.ask(device, "More.", conversation)
        owner.post(f"conversations/{conversation['id']}/cancel/")  # This writes the call's result in the request.
        owner.ask(device, "Go on.", conversation)
        bodies = json.dumps([request.raw for request in model.requests[before:]], ensure_ascii=False)
        return re.sub(rf'"call_\w+"|{ID_PATTERN}', "", bodies)  # Ids, the Manager's and the model server's.

    english = sent(world.owner)
    assert "It was cancelled before it was sent." in english
    assert sent(chinese(world.outsider)) == english


def test_every_page_opens_in_chinese_and_none_of_it_is_stored(world, model):
    owner = chinese(world.owner)
    ids = populate(owner, model)
    world.work()
    opened = 0
    for route in all_routes():
        if not route.startswith("/api/") and parameters(route) and set(parameters(route)) <= set(ids):
            response = owner.send("GET", fill(route, fillings(route, ids)[0]))
            assert response.status_code < 500, route
            if response.status_code == 200 and not response.streaming and "<html" in response.text:
                opened += 1
                assert not re.search(r"%\(\w+\)s|\{(actor|device|target)\}", words_of(response)), route
                assert "退出登录" in response.text, route
    assert opened > 30
    assert HAN.findall(str(stored())) == []
    assert HAN.findall(str([request.raw for request in model.requests])) == []


def test_a_change_is_written_in_english(world):
    with translation.override("zh-hans"):
        with trail.changing(world.org):
            assert str(State.DENIED.label) == "Denied"
        assert str(State.DENIED.label) == "已拒绝"


def test_a_name_stays_text_inside_a_translation(world, model):
    name = "<i>%(x)s {y}"
    device = chinese(world.owner).add_device(name)
    world.owner.connect_model(model)
    for path, sentence in {
        f"/devices/{device.id}/assistant/": f"询问 {name} 的情况",
        f"/orgs/{world.org}/audit/": f"{name} 已注册",
    }.items():
        response = world.owner.send("GET", path)
        assert "<i>" not in response.text
        assert sentence in words_of(response)


def test_a_built_in_description_is_translated_and_an_admins_own_is_left_as_written(world):
    own = "Review <i>100%</i> of it"  # It begins like a sentence of the catalog.
    chinese(world.owner).add_template("own", ["true"], description=own)
    for name, description in {"own": own, "uptime": "显示机器的运行时间和负载。"}.items():
        action = world.owner.propose(world.device, template=name)
        assert html.escape(description) in world.owner.send("GET", f"/actions/{action['id']}/").text


def test_no_two_states_of_an_action_read_the_same():
    with translation.override("zh-hans"):
        labels = [str(state.label) for state in State]
    assert all(map(HAN.match, labels))
    assert len(set(labels)) == len(labels)


@pytest.mark.parametrize(
    ("english", "shown"),
    [
        ("The device was locked.", "设备已被锁定。"),
        ("There is no file /tmp/100%(a)s.", "文件 /tmp/100%(a)s 不存在。"),
        ("Docker has no container named Copy.", "Docker 中没有名为 Copy 的容器。"),
        ("You may not read from this device.", "您无权读取此设备。"),
        ("This action is not waiting for approval. Denied.", "此操作并未在等待批准。已拒绝。"),
        ("There is no file /a. Nothing was changed.", "文件 /a 不存在。未做任何更改。"),
        ("The file has changed since it was read. Read it again.", "文件在读取之后已被更改。请重新读取。"),
        ("Odd words. The device was locked. More of them.", "Odd words. 设备已被锁定。More of them."),
        ("input.template: there is no template named x", "input.template: 没有名为 x 的模板"),
        ("Run of nightly", "nightly 的运行"),
        ("three of four", "three of four"),
        ("A. " * 500, "A. " * 500),
        ("", ""),
    ],
    ids=lambda text: text[:20],
)
def test_stored_english_is_translated_sentence_by_sentence(english, shown):
    assert translated(english) == english
    with translation.override("zh-hans"):
        assert translated(english) == shown


def test_durations_and_schedules_are_in_the_language():
    said = {
        "*/15 * * * *": "每 15 分钟",
        "5 */6 * * *": "从零点起每 6 小时，在第 5 分钟",
        "30 2 * * *": "每天 02:30",
        "30 2 * * 0,1": "每星期一, 星期日 02:30",
        "0 3 L * *": "每月最后一天 03:00",
        "*/7 * * * *": "按 cron 表达式 */7 * * * *",  # Its gaps are not even.
        "0 3 1 * 1": "按 cron 表达式 0 3 1 * 1",  # A day and a weekday: either will do.
    }
    with translation.override("zh-hans"):
        assert {cron: in_words(cron) for cron in said} == said
        assert [duration(seconds) for seconds in (0, 90, 183_600)] == ["0 秒", "1 分钟 30 秒", "2 天 3 小时"]
