import pytest
from cryptography.fernet import Fernet
from standardwebhooks import Webhook

from apps.accounts.models import User
from apps.notifications import outbox, senders
from apps.notifications.models import Channel, Delivery
from lcxl_site import mail
from tests.support.stack import free_port
from tests.support.world import output, race, stored


def add_channel(world, **given):
    return world.owner.post(f"orgs/{world.org}/channels/", given, status=201)


def try_out(world, channel):
    return world.owner.post(f"orgs/{world.org}/channels/{channel['id']}/test/")


def published_task(world, owner=None, device=None, name="Nightly"):
    owner, device = owner or world.owner, device or world.device
    world.owner.add_template("tidy", ["/opt/COMMAND-TEXT"])
    task = owner.post("tasks/", {"device": device.id, "name": name, "cron": "0 3 * * *", "template": "tidy"})
    return owner.post(f"tasks/{task['id']}/publish/")


def run_to(world, task, outcome):
    run = world.owner.post(f"tasks/{task['id']}/run/")
    world.work()
    world.owner.approve(run["actions"][0])
    world.device.link.serve(output("COMMAND-OUTPUT"), outcome)
    world.work()
    return run


def test_a_webhook_is_signed_links_to_the_run_and_holds_no_output(world, hook, settings):
    settings.PUBLIC_URL = "https://lcxl.example.com:8443"
    settings.CSRF_TRUSTED_ORIGINS = [settings.PUBLIC_URL]
    channel = add_channel(world, url=f"  {hook.url} ")
    task = published_task(world)
    failed, recovered = run_to(world, task, "failed"), run_to(world, task, "succeeded")

    heard = [Webhook(channel["secret"]).verify(body, headers) for headers, body in hook.received]
    assert [(message["type"], message["run"]) for message in heard] == [
        ("approval_waiting", failed["id"]),
        ("failed", failed["id"]),
        ("approval_waiting", recovered["id"]),
        ("recovered", recovered["id"]),
    ]
    assert heard[1]["url"] == f"https://lcxl.example.com:8443/tasks/{task['id']}/runs/{failed['id']}/"
    assert heard[1]["reason"] == "command_failed"
    assert "COMMAND-" not in str(hook.received)


def test_a_channel_hears_only_its_events_and_only_its_organization(world, hook):
    add_channel(world, url=hook.url, events=[" Failed "])
    world.outsider.post(f"orgs/{world.outsider.org}/channels/", {"url": hook.url})
    run_to(world, published_task(world), "failed")
    assert len(hook.received) == 1
    assert b'"type":"failed"' in hook.received[0][1]


def test_a_webhooks_path_and_secret_are_never_shown_or_stored_in_clear(world, hook):
    channel = add_channel(world, url=hook.url)
    everything = str([stored(), world.owner.get(f"orgs/{world.org}/channels/")])
    assert "PATH-SECRET" not in everything
    assert channel["secret"] not in everything


def test_the_owner_gets_one_email_and_names_stay_text(world, inbox):
    add_channel(world, email=" OWNER@example.com", events=["failed"])
    run = run_to(world, published_task(world, name="Sauvegarde é\r\nBcc: other@example.com"), "failed")
    assert [(message["To"], message["Bcc"]) for message in inbox] == [("owner@example.com", None)] * 2
    assert inbox[1]["Subject"].lstrip() == "[LCXL] Run failed: Sauvegarde é Bcc: other@example.com on box"
    assert f"/runs/{run['id']}/" in inbox[1].get_content()
    assert "COMMAND-" not in inbox[1].get_content()


def test_admins_are_told_when_a_tasks_owner_is_deactivated(world, inbox):
    task = published_task(world, world.operator, world.operator.add_device())
    User.objects.filter(pk=world.operator.id).update(is_active=False)
    world.scan()
    assert [message["To"] for message in inbox] == ["owner@example.com"]
    assert "deactivated" in inbox[0].get_content()
    assert f"/tasks/{task['id']}/" in inbox[0].get_content()


def test_a_lost_wake_up_loses_no_notification_and_racing_workers_send_it_once(world, hook):
    add_channel(world, url=hook.url)
    run = world.owner.post(f"tasks/{published_task(world)['id']}/run/")
    world.restart()
    (notice,) = stored()["Notice"]
    race(*[lambda: outbox.fan_out(notice["id"])] * 4)
    world.restart()
    race(*[lambda: outbox.deliver(Delivery.objects.get().id)] * 4)
    world.scan()
    assert len(hook.received) == 1
    assert run["id"].encode() in hook.received[0][1]


def test_a_failed_delivery_is_retried_under_one_id_and_then_given_up(world, hook):
    hook.status = 503
    add_channel(world, url=hook.url, events=["failed"])
    run_to(world, published_task(world), "failed")
    world.scan()
    assert len(hook.received) == 1  # Not before its time.
    for wait in (*outbox.RETRY_AFTER, outbox.RETRY_AFTER[-1]):
        world.travel(wait.total_seconds() + 1)
        world.scan()
    delivery = Delivery.objects.filter(payload__reason="command_failed").get()
    assert (delivery.state, delivery.problem) == ("failed", "The webhook answered with HTTP 503.")
    assert [headers["webhook-id"] for headers, _ in hook.received] == [delivery.id] * (len(outbox.RETRY_AFTER) + 1)


@pytest.mark.parametrize(
    ("status", "detail"),
    [
        (204, "The test message was accepted."),
        (302, "The webhook answered with HTTP 302. Redirects are not followed."),
        (404, "The webhook answered with HTTP 404."),
        (None, "The webhook did not answer within 1 s."),
    ],
)
def test_the_test_button_says_what_happened_and_repeats_no_answer(world, hook, monkeypatch, status, detail):
    monkeypatch.setattr(senders, "TIMEOUT_S", 10 if status else 1)
    hook.status = status
    assert try_out(world, add_channel(world, url=hook.url)) == {"ok": status == 204, "detail": detail}
    assert len(hook.received) == 1


def test_a_webhook_takes_the_same_address_check_as_a_model(world, hook, settings):
    settings.ALLOW_PRIVATE_ENDPOINTS = False
    assert "LCXL_ALLOW_PRIVATE_ENDPOINTS" in try_out(world, add_channel(world, url=hook.url))["detail"]
    assert not hook.received


def test_a_mail_server_that_is_down_is_named(world, inbox, settings):
    channel = add_channel(world, email="ops@example.com")
    assert try_out(world, channel)["ok"]
    assert inbox[0]["Subject"] == "[LCXL] Test notification"
    settings.EMAIL_PORT = free_port()
    assert "could not be reached" in try_out(world, channel)["detail"]


def test_channels_are_for_admins_in_person_and_bad_ones_are_refused(world, hook):
    path = f"orgs/{world.org}/channels/"
    world.owner.post(path, {"email": "ops@example.com"}, status=409, code="no_mail_server")
    for bad in ({}, {"url": "ftp://example.com/"}, {"url": hook.url, "events": []}, {"email": "nobody"}):
        world.owner.post(path, bad, status=400)
    for caller in (world.operator, world.token):
        caller.post(path, {"url": hook.url}, status=403)
    channel = add_channel(world, url=hook.url)
    world.operator.get(path, status=403)
    world.token.post(f"{path}{channel['id']}/test/", status=403)
    world.admin.request("DELETE", f"{path}{channel['id']}/", status=204)
    assert world.kinds(channel) == ["added", "removed"]


def test_the_mail_setting_as_people_write_it():
    assert mail.server("SMTP+TLS://me%40example.com:p%2Fw@Mail.Example.com/") == mail.MailServer(
        "mail.example.com", 587, "me@example.com", "p/w", starttls=True
    )
    assert mail.server("smtps://mail.example.com") == mail.MailServer("mail.example.com", 465, tls=True)
    assert mail.sender("LCXL <lcxl@example.com>")
    for bad in ("mail.example.com", "http://mail.example.com:25", "smtp://me:hunter/2@mail.example.com", "smtp://"):
        with pytest.raises(ValueError, match="must look like") as error:
            mail.server(bad)
        assert "hunter" not in str(error.value)
    with pytest.raises(ValueError, match="one address"):
        mail.sender("nobody")


def test_a_webhook_whose_key_was_lost_says_so(world, hook):
    channel = add_channel(world, url=hook.url)
    Channel.objects.update(encrypted_secret=Fernet(Fernet.generate_key()).encrypt(b"whsec_").decode())
    assert "encryption key has changed" in str(try_out(world, channel))
    assert not hook.received
