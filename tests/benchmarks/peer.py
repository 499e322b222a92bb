"""Runs a workload through TRL's GRPOTrainer, with its memory-saving defaults turned off."""

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from tests.benchmarks.workloads import LORA, RATE


def build_trainer(folder, workload, steps, output, rollout_func=None):
    """`trainer.lengths` is how many tokens the last episodes held, and how many had a loss."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    episodes = workload.prompts * workload.group
    settings = GRPOConfig(
        output_dir=str(output),
        max_steps=steps,
        num_generations=workload.group,
        per_device_train_batch_size=workload.peer_batch,
        gradient_accumulation_steps=episodes // workload.peer_batch,
        max_completion_length=workload.reply_tokens,
        generation_kwargs={"min_new_tokens": workload.reply_tokens},
        learning_rate=RATE,
        lr_scheduler_type="constant",
        loss_type="dapo",  # token-mean
        epsilon_high=0.28,
        beta=0.0,
        optim="adamw_torch_fused",
        use_cpu=True,
        bf16=False,
        activation_checkpointing=False,
        shuffle_dataset=False,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )

    def reward(prompts, completion_ids, **_):
        held = sum(map(len, [*tokenizer(prompts)["input_ids"], *completion_ids]))
        between = sum(len(_after_reply(tokenizer, workload, t)) for t in range(1, workload.turns))
        trainer.lengths = held, sum(len(ids) - between for ids in completion_ids)
        return [workload.reward(number) for number in range(len(prompts))]

    def each_turn(prompts, trainer):
        return _play(trainer.model, tokenizer, workload, prompts)

    trainer = GRPOTrainer(
        AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32),
        reward,
        settings,
        train_dataset=Dataset.from_dict({"prompt": workload.texts() * steps}),
        processing_class=tokenizer,
        peft_config=LoraConfig(
            r=LORA["rank"], lora_alpha=LORA["alpha"], target_modules="all-linear"
        ),
        rollout_func=rollout_func or (each_turn if workload.turns > 1 else None),
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


def train_in_turns(trainer, before, after):
    """Call `before()` and `after(lengths)` around each update."""

    class Turns(TrainerCallback):
        def on_step_begin(self, *_, **__):
            before()

        def on_step_end(self, *_, **__):
            after(trainer.lengths)

    trainer.add_callback(Turns())
    trainer.train()


@torch.no_grad()
def _play(model, tokenizer, workload, prompts):
    """All rows are of one length, so none is padded."""
    ids = torch.tensor(tokenizer(prompts)["input_ids"])
    prompt_length, mask = ids.shape[1], []
    for turn in range(workload.turns):
        if turn:
            seen = _after_reply(tokenizer, workload, turn)
            ids = torch.cat([ids, torch.tensor([seen] * len(ids))], dim=1)
            mask += [0] * len(seen)
        ids = model.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            do_sample=True,
            top_k=0,
            min_new_tokens=workload.reply_tokens,
            max_new_tokens=workload.reply_tokens,
            use_cache=True,
        )
        mask += [1] * workload.reply_tokens
    return {
        "prompt_ids": ids[:, :prompt_length].tolist(),
        "completion_ids": ids[:, prompt_length:].tolist(),
        "logprobs": None,
        "env_mask": [mask] * len(ids),
    }


def _after_reply(tokenizer, workload, turn):
    return tokenizer.encode(f"{tokenizer.eos_token}\n{workload.observation(turn)}")
