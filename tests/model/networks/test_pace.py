"""The clock that reads its pace from the trace."""

import math

import pytest
import torch
from models import FAMILIES, batch_of, random_model, random_samples

from tracecap.model.losses.duration import duration_loss
from tracecap.model.networks.pace import Timetable


def timetable(factors, tokens):
    """Each token usually takes one window, times the factor of the window where it begins."""
    logs = (torch.tensor(factors) - 0.02).log().expand(1, tokens, -1)
    return Timetable(torch.zeros(1, tokens), logs, torch.tensor([[len(factors)]]))


def test_a_token_takes_the_time_of_the_place_where_it_begins():
    places = timetable([2.5, 9, 0.25, 0.25, 0.25], 4).walk()
    assert places[0].tolist() == pytest.approx([0, 2.5, 2.75, 3])


def test_past_its_end_a_trace_keeps_its_last_pace():
    assert timetable([3.0, 2], 4).walk()[0].tolist() == pytest.approx([0, 3, 5, 7])


def test_training_begins_each_token_where_the_last_two_would_have_left_the_clock():
    spoken = torch.tensor([[0.0, 3, 4, 8, 9]])
    assert timetable([1.0] * 12, 5).slipped(spoken)[0].tolist() == pytest.approx([0, 1, 2, 5, 6])


def test_a_token_is_taught_to_end_when_it_really_ended():
    model, batch = random_model(FAMILIES["tracecap"]).train(), batch_of(random_samples(3))
    outputs, timed = model(batch), batch.starts.isfinite()
    assert outputs.behind[timed].abs().max() > 0.1
    torch.testing.assert_close((outputs.places + outputs.behind)[timed], batch.starts[timed])


def test_time_to_be_made_up_is_learnt_as_its_mean_even_if_some_is_negative():
    guess = torch.tensor(math.log(2.0), requires_grad=True)
    loss = duration_loss(guess.expand(1, 3), torch.tensor([[-1.0, 0, 7]]))
    loss.backward()
    assert loss.isfinite()
    assert guess.grad == pytest.approx(0, abs=1e-5)


def test_a_caption_without_times_trains_on_the_places_that_the_search_gives_it():
    model, batch = random_model(FAMILIES["tracecap"]), batch_of(random_samples(3))
    untimed = batch._replace(starts=batch.starts * math.nan, durations=batch.durations * math.nan)
    torch.testing.assert_close(model(batch).places, model.train()(untimed).places)
