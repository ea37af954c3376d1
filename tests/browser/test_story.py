from tests.browser.story import tell_the_story


def test_a_new_user_goes_from_the_printed_link_to_an_audited_command(fresh_manager):
    tell_the_story(fresh_manager)
