import re

from allauth.account.models import EmailAddress

from apps.accounts.models import User
from tests.support.browser import words_of
from tests.support.factors import SECOND_STEP, add_app, is_signed_in, signing_in, submit, with_password
from tests.support.stack import free_port

RESET, NEW = "/accounts/password/reset/", "another long passphrase"


def test_a_mailed_link_works_once_and_leaves_the_second_factor_standing(world, settings, mailoutbox):
    assert world.nobody.send("GET", RESET).status_code == 404
    settings.EMAIL_HOST, settings.ALLOWED_HOSTS = "127.0.0.1", ["*"]
    browser = signing_in(world.owner)
    add_app(browser)
    submit(world.nobody, RESET, {"email": " Owner@Example.com "}, host="elsewhere.example.com")
    path = re.search(rf"^{settings.LOCAL_URL}(\S+)$", mailoutbox[0].body, re.MULTILINE)[1]
    form = world.nobody.send("GET", path).url
    assert "too short" in words_of(submit(world.nobody, form, {"password1": "x", "password2": "x"}))
    assert submit(world.nobody, form, {"password1": NEW, "password2": NEW}).url == "/accounts/login/"
    assert not is_signed_in(world.nobody)
    assert not is_signed_in(browser)
    assert signing_in(world.owner, NEW).went_to == SECOND_STEP
    for used in (path, f"{RESET}%00/x/", f"{RESET}nobody/set-password/"):
        assert "no longer works" in words_of(world.nobody.send("GET", used))


def test_only_a_verified_address_with_a_password_gets_mail_and_the_answer_is_the_same(world, settings, mailoutbox):
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    claimed = with_password(world.admin).user
    EmailAddress.objects.create(user=claimed, email=claimed.email, primary=True, verified=False)
    User.objects.filter(pk=world.outsider.id).update(password="!")
    for email in (claimed.email, world.outsider.user.email, "nobody@example.com"):
        assert submit(world.nobody, RESET, {"email": email}).url == f"{RESET}sent/"
    assert mailoutbox == []
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"  # Nothing listens at that port.
    assert submit(world.nobody, RESET, {"email": world.owner.user.email}).url == f"{RESET}sent/"
