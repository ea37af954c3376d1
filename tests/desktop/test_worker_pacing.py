"""The worker's rate control, on a clock of the test's own."""

import pytest

from edge_agent.desktop.worker.pacing import COARSEST, SHARP, Pacer


def play(pacer, seconds, size_of):
    """Change all of a 1080p screen as often as the pacer allows, and return the frames' quantizers and sizes."""
    pacer.restart(34, 1920 * 32, regional=True)
    now, frames = 0, []
    while (now := max(now + 0.001, pacer.change_at())) < seconds:
        ((_, _, quantizer),) = pacer.plan(list(range(34)), now)
        frames.append((quantizer, size_of(quantizer)))
        pacer.spent(frames[-1][1], now, changed=True)
    return frames


@pytest.mark.parametrize(("bitrate", "fps"), [(50_000_000, 30), (4_500_000, 30), (2_000_000, 30), (360_000, 10)])
def test_the_pacer_gives_up_sharpness_first_and_then_frames(bitrate, fps):
    frames = play(Pacer(bitrate, 30), 60, lambda quantizer: 4500 * 2 ** ((COARSEST - quantizer) / 6))
    assert len(frames) / 60 == pytest.approx(fps, rel=0.03)
    assert sum(size for _, size in frames) * 8 / 60 <= bitrate * 1.03
    assert (frames[-1][0] == SHARP) == (bitrate == 50_000_000)


def test_redrawing_that_changes_nothing_is_looked_at_only_so_often():
    pacer, now = Pacer(4_500_000, 30), 0
    for _ in range(600):
        pacer.found_nothing(now := max(now, pacer.change_at()))
    assert now == pytest.approx(10, abs=0.1)


def test_scrolling_gets_back_to_the_full_frame_rate_after_a_wait():
    pacer, now, times = Pacer(4_000_000, 30), 0, [-1]
    pacer.restart(34, 1920 * 32, regional=True)
    pacer.spent(1_000_000, now, changed=True)
    while (now := max(now + 1 / 30, pacer.change_at())) < 10:
        # The motion search finds the text only if it hasn't gone far.
        pacer.spent(12_000 if now - times[-1] < 0.1 else 150_000, now, changed=True)
        times.append(now)
    assert sum(time > 5 for time in times) >= 149


def test_the_pacer_sharpens_each_band_once_and_leaves_a_small_change_alone():
    pacer = Pacer(4_500_000, 30)
    pacer.restart(34, 1920 * 32, regional=True)
    assert pacer.plan(list(range(34)), 0)[0].quantizer > SHARP
    assert pacer.plan([3, 4], 0.05) == [(3, 5, SHARP)]
    pacer.spent(0, 0.05, changed=True)
    sharpened = []
    while regions := pacer.plan([], now := pacer.unchanged_at()):
        bands = [band for first, end, _ in regions for band in range(first, end)]
        assert len(bands) <= 5
        sharpened += bands
        pacer.spent(10_000 * len(bands), now, changed=False)
    assert sharpened == [band for band in range(34) if band not in (3, 4)]


def test_a_change_does_not_wait_for_the_sharpening_of_a_large_frame():
    pacer = Pacer(4_500_000, 30)
    pacer.restart(34, 1920 * 32, regional=True)
    pacer.plan(list(range(34)), 0)
    pacer.spent(800_000, 0, changed=True)
    sharpenings = 0
    while sharpenings < 3:
        regions = pacer.plan([], now := pacer.unchanged_at())
        pacer.spent(40_000 if regions else 20, now, changed=False)
        sharpenings += bool(regions)
        assert not regions or pacer.change_at() <= now


@pytest.mark.parametrize(("bands", "coarser"), [(34, True), (4, False)])
def test_a_large_keyframe_is_coarser_than_other_frames(bands, coarser):
    pacer = Pacer(4_500_000, 30)
    pacer.restart(bands, 1920 * 32, regional=True)
    pacer.spent(0, 0, changed=True)  # A change after a pause would be coarse too.
    (keyframe,), (other,) = (pacer.plan(list(range(bands)), 0, keyframe=wanted) for wanted in (True, False))
    assert (keyframe.quantizer > other.quantizer) == coarser


@pytest.mark.parametrize(("bands", "pause_s", "coarse"), [(10, 1, True), (10, 0.04, False), (3, 1, False)])
def test_a_window_that_opens_is_coarse_at_first_but_not_one_that_moves_or_a_line(bands, pause_s, coarse):
    pacer = Pacer(4_500_000, 30)
    pacer.restart(34, 1920 * 32, regional=True)
    pacer.spent(100, 0, changed=True)
    (region,) = pacer.plan(list(range(bands)), pause_s)
    assert (region.quantizer > SHARP) == coarse
    pacer.spent(100, pause_s, changed=True)
    if coarse:
        assert {region.quantizer for region in pacer.plan([], pacer.unchanged_at())} == {SHARP}
