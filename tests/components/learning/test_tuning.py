import copy
import gc
import math
import random
from collections import Counter

import pytest
import torch
from datasets import Dataset
from transformers import AutoTokenizer
from trl import SFTConfig, SFTTrainer
from trl.chat_template_utils import qwen2_5_chat_template, qwen3_chat_template

from components.common.interrupt import Interrupt, Interrupted
from components.common.messages import arguments_of, calls_in
from components.evaluation.held_out_logs import LogScorer
from components.learning.dataset import EXAMPLES, Examples, batch_rows, pairs
from components.learning.settings import TuneSettings
from components.learning.tuner import Tuner
from components.learning.windows import Encoded, encode
from components.logs.table import to_json
from components.models.chat import Chat
from components.models.loading import load_base, load_chat, load_tokenizer
from components.models.policy import Policy
from components.models.settings import Lora, ModelSettings
from components.models.tool_template import give_tools
from components.sampling.loaded import LoadedModel
from components.sampling.settings import SamplerSettings
from components.types import Completion, Problem
from tests.logs import WEATHER, chat, one, say, tool_chat
from tests.support import model_settings, save_model

CALL = '<tool_call>{"name": "weather", "arguments": {"city": "Oslo"}}</tool_call>'
NO_SYSTEM = (
    "{% for m in messages %}{% if m.role != ['user', 'assistant'][loop.index0 % 2] %}"
    "{{ raise_exception('roles must alternate') }}{% endif %}"
    "<{{ m.role }}>{{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def small_chat(folder):
    return load_chat(folder, model_settings(folder, tools=True))


@pytest.fixture(autouse=True, scope="module")
def _quick_collections():
    """Each step of TRL's collects garbage. A run freezes the libraries' objects too."""
    gc.freeze()
    yield
    gc.unfreeze()


def chat_with(folder, template):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.chat_template = template or tokenizer.chat_template
    give_tools(tokenizer)
    return Chat(tokenizer, frozenset([tokenizer.eos_token_id]), None)


def trained_text(chat, record):
    log = one(record)
    return "".join(
        chat.tokenizer.decode([i for i, w in zip(s.whole.ids, s.whole.weights, strict=True) if w])
        for s in encode(chat, log.messages, log.tools)
    )


def test_only_the_assistants_tokens_and_its_terminators_are_trained(smollm2):
    expected = f"Let me look.\n{CALL}<|im_end|>It is 4 degrees in Oslo.<|im_end|>"
    assert trained_text(chat_with(smollm2, None), tool_chat()) == expected


@pytest.mark.parametrize(
    "template", [None, qwen2_5_chat_template, qwen3_chat_template, NO_SYSTEM], ids=range(4)
)
def test_any_template_shows_tools_and_its_calls_parse_back(smollm2, template):
    made, log = chat_with(smollm2, template), one(tool_chat(result="RESULT"))
    own = template in (qwen2_5_chat_template, qwen3_chat_template)
    assert (made.tokenizer.chat_template == template) is own
    text = made.render(log.messages[:4], log.tools)
    assert all(part in text for part in ("The weather in a city.", "Be brief.", "RESULT"))
    assert trained_text(made, log.record()).count("RESULT") == 1  # In the answer alone.

    sequence = encode(made, log.messages, log.tools)[0]
    (start, end, _), ids = sequence.replies[0], tuple(sequence.whole.ids)
    assert ids[:start] == made.encode(made.render(log.messages[:2], log.tools))
    assert ids[end - 1] in made.stop_ids
    reply = made.parse(ids[:start], Completion(ids[start:end], (), "stop"), log.tools)
    assert (reply["content"], arguments_of(*calls_in([reply]))) == (
        "Let me look.",
        {"city": "Oslo"},
    )


def test_the_template_is_saved_and_leaves_chats_without_tools_as_they_were(smollm2, tmp_path):
    made, messages = chat_with(smollm2, None), chat()["messages"]
    original = AutoTokenizer.from_pretrained(smollm2)
    assert made.render(messages) == original.apply_chat_template(
        messages, tokenize=False, add_generation_prompt=True
    )
    made.tokenizer.save_pretrained(tmp_path)
    saved = AutoTokenizer.from_pretrained(tmp_path)
    assert "weather" in saved.apply_chat_template(messages, tools=[WEATHER], tokenize=False)
    assert saved.parse_response(CALL, prefix="")["tool_calls"][0]["function"]["name"] == "weather"
    assert chat_with(tmp_path, None).tokenizer.chat_template == saved.chat_template


@pytest.mark.parametrize("template", [qwen3_chat_template, NO_SYSTEM], ids=range(2))
def test_a_greeting_and_two_replies_running_train_only_what_they_should(smollm2, template):
    said = [("assistant", "Welcome"), ("user", "a"), ("user", "b"), ("assistant", "BAD")]
    messages = [say("system", "s"), *(say(*m, weight=0) for m in said), say("assistant", "ok")]
    text = trained_text(chat_with(smollm2, template), {"messages": messages})
    assert text.removeprefix("<think>\n\n</think>\n\n") == "ok<|im_end|>"


def test_a_reply_ends_at_its_own_terminator(smollm2):
    closing = (
        NO_SYSTEM.replace("\n", "<|im_end|>") + "{{ '' if add_generation_prompt else eos_token }}"
    )
    assert (
        trained_text(chat_with(smollm2, closing), chat(answer="a<|im_end|>b"))
        == "a<|im_end|>b<|im_end|>"
    )


@pytest.mark.parametrize("answers", [("good" * 50, "bad"), ("good", "bad" * 50)])
def test_a_long_pair_is_trained_from_where_its_sides_part(small_chat, answers):
    chosen, rejected = (chat("q", "shared")["messages"] + chat("r", a)["messages"] for a in answers)
    examples = Examples(small_chat, TuneSettings(method="dpo", max_tokens=128))
    sides = examples.sides(one({"chosen": chosen, "rejected": rejected}))
    trained = [[i for i, w in zip(s.ids, s.weights, strict=True) if w] for s in sides]
    assert [small_chat.tokenizer.decode(ids)[:4] for ids in trained] == [" goo", " bad"]
    assert (max(len(side.ids) for side in sides), examples.counts["cut_pairs"]) == (128, 1)


def test_weights_of_zero_or_less_are_not_trained(small_chat):
    parts = [
        {"type": "text", "text": t, "weight": w} for t, w in [("no", -1), ("yes", 2), ("x", 0)]
    ]
    assert trained_text(small_chat, chat(answer=parts)) == "yes"
    skipped = [say("user", "a"), say("assistant", "b", weight=0), *chat("c", "d")["messages"]]
    assert trained_text(small_chat, {"messages": skipped}) == " d<|end|>"


@pytest.mark.parametrize("seed", range(40))
def test_windows_train_each_token_once_after_the_head_and_its_own_context(seed):
    rng, sequence = random.Random(seed), Encoded()
    whole, limit = sequence.whole, rng.randint(32, 120)
    for _ in range(rng.randint(1, 8)):
        for weight in (0.0, 1.0):
            start, length = len(whole.ids), rng.choice([1, 5, 20, 70, 200])
            whole.add(range(start, start + length), [weight] * length)  # Each id is its place.
        sequence.replies.append((start, len(whole.ids), {}))
    windows = list(sequence.windows(limit))
    trained = [(w, at) for w in windows for at, weight in enumerate(w.weights) if weight]
    assert [w.ids[at] for w, at in trained] == [i for i in whole.ids if whole.weights[i]]
    assert all(at and w.ids[at - 1] == w.ids[at] - 1 for w, at in trained)
    assert all(len(w.ids) <= limit and w.ids[0] == 0 for w in windows)
    assert len(windows) == 1 or len(whole.ids) > limit
    for start, _, _ in sequence.replies:
        context = sequence.context(start, limit, spare=limit // 3)
        assert (context[0], context[-1], len(context) <= limit - limit // 3) == (0, start - 1, True)


def examples_of(small_chat, folder, scored, **settings):
    examples = Examples(small_chat, TuneSettings(**{"method": "sft"} | settings))
    examples.write(lambda: [(one(record), score) for record, score in scored], folder)
    return Dataset.from_file(str(folder / EXAMPLES)), +examples.counts


def test_long_and_empty_logs_are_counted_not_dropped_silently(small_chat, tmp_path):
    logs = [chat("x" * 100, "y" * 100), {"messages": [say("user", "?")]}, chat()]
    _, counts = examples_of(small_chat, tmp_path, [(log, None) for log in logs], max_tokens=64)
    assert counts["trained_tokens"] == 102 + 7
    assert [counts[name] for name in ("in_windows", "cut_prompts", "nothing_to_learn")] == [1, 1, 1]


def test_weights_follow_rewards_and_average_one(small_chat, tmp_path):
    scored = [(chat(), score) for score in (1, 0, -1, None)]
    rows, counts = examples_of(small_chat, tmp_path, scored, weight_by_reward=True)
    assert ([max(row) for row in rows["weights"]], counts["zero_weight"]) == ([2, 1, 1], 1)


def test_pairs_come_from_one_task_and_differ_by_the_margin():
    scores = {"a": [0.2, 1, -1, 0.25], "b": [1, 1], "c": [-1], "d": [None, 1]}
    logs = [(one(chat(task, str(s))), s) for task, given in scores.items() for s in given]
    found = [(p.messages, p.rejected) for p in pairs(logs, min_margin=0.1)]
    assert found == [(chat("a", "1")["messages"], chat("a", "-1")["messages"])]


def test_each_epoch_takes_every_example_once_in_a_new_order():
    rows = [row for step in range(1, 8) for row in batch_rows(7, 2, seed=0, step=step)]
    assert sorted(rows[:7]) == sorted(rows[7:]) == list(range(7))
    assert rows[:7] != rows[7:]
    assert Counter(batch_rows(3, 8, seed=0, step=2)) == Counter(range(3))


def make_tuner(folder, scratch, lora=None, packed=True, dtype="float32", **settings):
    model = ModelSettings(path=str(folder), lora=lora, tools=True, dtype=dtype, device="cpu")
    policy, tuning = Policy.load(folder, model, 0), TuneSettings(**{"method": "sft"} | settings)
    tokenizer = load_tokenizer(folder, model)
    return Tuner(policy, tokenizer, tuning, packed, lambda: load_base(folder, model), scratch)


def gradients_of(tuner, batch):
    found = []
    tuner.optimizer.register_step_pre_hook(
        lambda *_: found.extend(w.grad.clone().flatten() for w in tuner.weights.values())
    )
    return tuner.update(batch, 1e-3, 0, Interrupt())["train/loss"], torch.cat(found)


CITIES = [(tool_chat(city), None) for city in ("Oslo", "Ostend", "Ely", *"ABCDEFG")]


@pytest.mark.parametrize(("budget", "packed"), [(8192, True), (1200, True), (8192, False)])
def test_the_folded_loss_equals_trls_own_so_no_episode_sees_another(
    folder, small_chat, tmp_path, budget, packed
):
    batch, _ = examples_of(small_chat, tmp_path, CITIES)
    tuner = make_tuner(folder, tmp_path, packed=packed, token_budget=budget, max_grad_norm=1e9)
    model = load_base(folder, model_settings(folder, device="cpu"))
    rows = [
        {"input_ids": ids, "labels": [i if w else -100 for i, w in zip(ids, weights, strict=True)]}
        for ids, weights in zip(batch["ids"], batch["weights"], strict=True)
    ]
    config = SFTConfig(str(tmp_path), use_cpu=True, bf16=False, max_length=None, report_to="none")
    plain = SFTTrainer(model, config, None, Dataset.from_list(rows), None, small_chat.tokenizer)
    (expected := plain.compute_loss(model, plain.data_collator(rows))).backward()
    loss, gradients = gradients_of(tuner, batch)
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    wanted = torch.cat([weight.grad.flatten() for weight in model.parameters()])
    torch.testing.assert_close(gradients, wanted, atol=1e-5, rtol=1e-4)


def test_a_tokens_weight_scales_its_gradient(folder, small_chat, tmp_path):
    batch, _ = examples_of(small_chat, tmp_path, CITIES[:1])
    tripled = Dataset.from_list([r | {"weights": [3 * w for w in r["weights"]]} for r in batch])
    once, thrice = (
        gradients_of(make_tuner(folder, tmp_path, max_grad_norm=1e9), b)[1]
        for b in (batch, tripled)
    )
    torch.testing.assert_close(3 * once, thrice, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("lora", [None, Lora(rank=4, dropout=0.5)])
def test_dpo_starts_at_ln_2_keeps_its_reference_and_ignores_tool_results(
    folder, small_chat, tmp_path, lora
):
    scored = [(tool_chat(), 1), (tool_chat(result="RESULT"), -1)]
    batch, _ = examples_of(small_chat, tmp_path, scored, method="dpo")
    masked = zip(batch[0]["rejected_ids"], batch[0]["rejected_weights"], strict=True)
    assert small_chat.tokenizer.decode([i for i, w in masked if w]).count("RESULT") == 1
    tuner = make_tuner(folder, tmp_path, lora, method="dpo")
    losses = [tuner.update(batch, 1e-2, n, Interrupt())["train/loss"] for n in range(3)]
    assert losses[0] == pytest.approx(math.log(2), abs=1e-5)
    assert losses[2] < losses[1] < losses[0]


@pytest.mark.parametrize("sft", [0, 1])
def test_dpos_gradient_does_not_depend_on_the_token_budget(folder, small_chat, tmp_path, sft):
    scored = [
        (chat(task, answer * (ord(task) - 96)), len(answer) / 9)
        for task in "abcd"
        for answer in ("No", "Surely")
    ]
    batch, _ = examples_of(small_chat, tmp_path, scored, method="dpo")
    whole, split = (
        gradients_of(
            make_tuner(folder, tmp_path, method="dpo", token_budget=budget, sft_weight=sft), batch
        )[1]
        for budget in (1000, 1)
    )
    torch.testing.assert_close(whole, split, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_dropout_is_seeded_by_the_step_and_off_afterwards(folder, small_chat, tmp_path, dtype):
    batch, _ = examples_of(small_chat, tmp_path, CITIES[:1])

    def second_loss(seed):
        lora = Lora(rank=4, dropout=0.5)
        tuner = make_tuner(folder, tmp_path, lora, dtype=dtype, checkpoint_activations=True)
        tuner.update(batch, 1e-1, 0, Interrupt())
        loss = tuner.update(batch, 1e-1, seed, Interrupt())["train/loss"]
        assert not any(module.training for module in tuner.policy.model.modules())
        return loss

    assert second_loss(1) == second_loss(1) != second_loss(2)


def test_an_interrupt_leaves_the_weights_as_they_were(folder, small_chat, tmp_path):
    batch, _ = examples_of(small_chat, tmp_path, CITIES)
    tuner, stop = make_tuner(folder, tmp_path, token_budget=1), Interrupt()
    before = copy.deepcopy(tuner.weights)
    stop.request()
    with pytest.raises(Interrupted):
        tuner.update(batch, 1e-2, 0, stop)
    assert all(torch.equal(before[name], weight) for name, weight in tuner.weights.items())


def test_held_out_scores_measure_what_training_teaches(folder, small_chat, tmp_path):
    short = {"messages": tool_chat()["messages"][1:3]}
    batch, _ = examples_of(small_chat, tmp_path, [(short, None)])
    tuner = make_tuner(folder, tmp_path)
    tokenizer, stop = small_chat.tokenizer, Interrupt()
    player = LoadedModel(tuner.policy, tokenizer, SamplerSettings(), stop)
    scorer = LogScorer(player, TuneSettings(method="sft"), stop)
    other = copy.deepcopy(short)
    other["messages"][1]["tool_calls"][0]["function"]["arguments"] = '{"city": "Rome"}'
    bank = [Problem("", to_json(one(record).record())) for record in (short, other)]

    assert scorer.next_calls(bank, 9) == {"next_call": [0, 0], "next_tool": [0, 0]}
    before = scorer.outcomes(bank)[0]
    assert tuner.update(batch, 2e-2, 0, stop)["train/loss"] == pytest.approx(before, rel=1e-5)
    for step in range(60):
        tuner.update(batch, 2e-2, step, stop)
    assert scorer.next_calls(bank, 9) == {"next_call": [1, 0], "next_tool": [1, 1]}
