import numpy as np

from edge_pad._service import Debouncer, SceneAlarm


def test_events_are_exactly_the_runs_that_last_and_differ_from_the_state():
    rng = np.random.default_rng(0)
    for hold in (0, 3, 10):  # frames
        labels = np.repeat(rng.choice(list("abc"), 200), rng.integers(1, 15, 200)).tolist()
        expected, state = [], None
        for frame in range(hold, len(labels)):
            if set(labels[frame - hold : frame + 1]) == {labels[frame]} != {state}:
                expected.append((frame, labels[frame], state))
                state = labels[frame]
        debouncer = Debouncer(hold / 10)
        events = filter(None, (debouncer.see(frame / 10, frame, label, 0.9) for frame, label in enumerate(labels)))
        assert [(event.frame, event.label, event.previous) for event in events] == expected
        assert len(expected) > 20


def test_doubtful_answers_are_one_state_whatever_their_labels():
    debouncer = Debouncer(hold=2, min_confidence=0.6)
    events = [debouncer.see(second, second, label, 0.5) for second, label in enumerate("aba")]
    assert [event and event.label for event in events] == [None, None, "unknown"]


def test_an_outage_does_not_count_as_holding():
    debouncer = Debouncer(hold=1)
    debouncer.see(0, 0, "a", 1)
    debouncer.interrupt()
    assert debouncer.see(60, 1, "a", 1) is None
    assert debouncer.see(61, 2, "a", 1).label == "a"


def test_an_unfamiliar_scene_is_news_once_and_the_usual_false_alarms_never():
    rng, alarm = np.random.default_rng(0), SceneAlarm()
    shares = np.repeat([0.05, 0.97, 0.05, 0.97], [6000, 40000, 40000, 600])  # at 10 frames a second
    said = [frame for frame, share in enumerate(shares) if alarm.see(frame / 10, rng.random() < share)]
    assert len(said) == 2
    assert 6000 < said[0] < 6100
    assert 86000 < said[1] < 86100
