import asyncio
import math
import random
from collections import Counter

import pytest
import torch
from scipy import stats

from components.common.errors import NonFiniteError
from components.models.loading import load_model
from components.models.policy import Policy
from components.sampling.contexts import why_not_packable
from components.sampling.local import TransformersSampler
from components.types import Request
from tests.support import ARCHITECTURES, END, PACKABLE, plain_distribution, random_model

PROMPTS = [(1, 2, 3, 4, 5, 6), (1, 2, 3, 4, 5, 7, 8), (1, 2, 3), (9, 8)]
CHOICES = ((10, 11, END), (10, 12, 13, END), (10, END), (14, 15, END))


def request(prompt=PROMPTS[0], seed=0, temperature=0.8, max_tokens=5, stop=(END,), choices=None):
    return Request(prompt, seed, temperature, max_tokens, frozenset(stop), choices)


def mixed_requests():
    return [
        request(prompt, seed, choices=CHOICES if seed == 2 else None)
        for prompt in PROMPTS
        for seed in range(3)
    ]


def sampler_for(model, packed=True, cache_tokens=4096):
    return TransformersSampler(Policy(model), packed, cache_tokens)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_model_is_packed_only_if_that_is_exact(architecture):
    assert (why_not_packable(Policy(random_model(architecture))) is None) == (
        architecture in PACKABLE
    )


@torch.no_grad()
def test_the_rounding_of_a_real_model_is_not_taken_for_inexact_packing(smollm2, monkeypatch):
    policy, errors = Policy(load_model(smollm2, torch.float32)), []
    monkeypatch.setattr(policy, "agrees", lambda a, b: errors.append((a - b).norm() / b.norm()))
    why_not_packable(policy)
    assert errors[0] < 1e-5  # A hundredth of the tolerance, since training can make it larger.


@torch.no_grad()
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_log_probs_are_those_of_a_plain_forward_pass(architecture):
    model, requests = random_model(architecture), mixed_requests()
    completions = sampler_for(model, architecture in PACKABLE).generate(requests)
    for asked, completion in zip(requests, completions, strict=True):
        for at, token in enumerate(completion.ids):
            allowed = completion.allowed and completion.allowed[at]
            plain = plain_distribution(model, asked.prompt + completion.ids[:at], 0.8, allowed)
            assert completion.logprobs[at] == pytest.approx(plain[token].item(), abs=1e-4)


@pytest.mark.parametrize(("packed", "cache_tokens"), [(False, 4096), (True, 1), (True, 30)])
def test_sharing_and_the_size_of_the_cache_do_not_change_the_draws(packed, cache_tokens):
    model, requests = random_model(), mixed_requests()
    shared = sampler_for(model).generate(requests)
    other = sampler_for(model, packed, cache_tokens)
    assert [c.ids for c in other.generate(requests)] == [c.ids for c in shared]
    assert [other.generate([r])[0].ids for r in requests] == [c.ids for c in shared]


@torch.no_grad()
@pytest.mark.parametrize("packed", [True, False])
def test_shared_and_unshared_draws_follow_the_models_distribution(packed):
    model, draws = random_model(vocab_size=12, eos_token_id=0), 6_000
    requests = [request(seed=seed, temperature=2.0, max_tokens=2, stop=()) for seed in range(draws)]
    counts = Counter(c.ids for c in sampler_for(model, packed, 10**5).generate(requests))
    expected = {
        (first, second): math.exp(a + b)
        for first, a in plain_distribution(model, PROMPTS[0], 2.0).items()
        for second, b in plain_distribution(model, (*PROMPTS[0], first), 2.0).items()
    }
    statistic = sum((counts[ids] - draws * p) ** 2 / (draws * p) for ids, p in expected.items())
    assert stats.chi2.sf(statistic, len(expected) - 1) > 0.001


@pytest.mark.parametrize("cache_tokens", [4096, 160])
def test_each_distinct_token_is_computed_once_across_turns(cache_tokens):
    sampler = sampler_for(random_model(), cache_tokens=cache_tokens)
    requests = mixed_requests()
    first = sampler.generate(requests)
    later = [
        request(r.prompt + c.ids + (20, 21), r.seed) for r, c in zip(requests, first, strict=True)
    ]
    played = zip(later, sampler.generate(later), strict=True)
    sequences = [r.prompt + c.ids[:-1] for r, c in played]
    distinct = {ids[:n] for ids in sequences for n in range(1, len(ids) + 1)}
    assert sampler.tokens_computed == len(distinct)


def test_forced_tokens_cost_nothing():
    sampler = sampler_for(random_model())
    (completion,) = sampler.generate([request(choices=((10, 11, END), (12, 13, END)))])
    assert (completion.drawn(), completion.logprobs[1:]) == ([0], (0, 0))
    assert sampler.tokens_computed == len(PROMPTS[0])


def test_every_choice_can_be_drawn_and_nothing_else():
    requests = [request(seed=seed, temperature=5, choices=CHOICES) for seed in range(200)]
    assert {c.ids for c in sampler_for(random_model()).generate(requests)} == set(CHOICES)


@torch.no_grad()
def test_temperature_zero_takes_the_likeliest_token():
    model = random_model()
    plain = plain_distribution(model, PROMPTS[0])
    (completion,) = sampler_for(model).generate([request(temperature=0)])
    assert completion.ids[0] == max(plain, key=plain.get)


@torch.no_grad()
def test_after_forgetting_new_weights_give_what_a_cold_sampler_gives():
    model = random_model()
    sampler = sampler_for(model)
    before = sampler.generate(mixed_requests())
    model.model.layers[0].self_attn.v_proj.weight.mul_(2)
    sampler.close()
    assert (
        sampler.generate(mixed_requests())
        == sampler_for(model).generate(mixed_requests())
        != before
    )


def test_results_do_not_depend_on_the_order_of_arrival():
    async def gather(sampler, requests):
        return dict(
            zip(requests, await asyncio.gather(*map(sampler.sample, requests)), strict=True)
        )

    model, requests = random_model(), mixed_requests()
    shuffled = random.Random(0).sample(requests, len(requests))
    assert asyncio.run(gather(sampler_for(model), requests)) == asyncio.run(
        gather(sampler_for(model), shuffled)
    )


@torch.no_grad()
def test_nan_logits_fail_every_waiting_request_at_once():
    model = random_model()
    sampler = sampler_for(model)
    model.lm_head.weight.fill_(math.nan)
    with pytest.raises(NonFiniteError):
        asyncio.run(asyncio.wait_for(sampler.sample(request()), 30))
