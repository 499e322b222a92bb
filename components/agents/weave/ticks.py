"""One agent's loop. Each tick has a reminder, observations, five model blocks and an outcome."""

import asyncio
import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from components.agents.weave.call_tree import Node
from components.agents.weave.linters import Linter
from components.agents.weave.trace_writer import TraceWriter
from components.agents.weave.tutor import Tutor
from components.agents.weave.workspace import Workspace
from components.logs.trace import BOOTSTRAP, NO_TOOL, RAISED, UNWANTED, Block, one_line
from components.sampling.endpoint import ContextFull
from components.sandbox import SandboxResult

_HURRY_SECONDS = 120  # The time left is shown only below this, since it makes prompts differ.


class _Ended(Exception):
    """The agent ended in the middle of a tick, for example because its time ran out."""


class TickLoop:
    def __init__(self, node: Node, workspace: Workspace, writer: TraceWriter) -> None:
        self._node, self._workspace, self._writer = node, workspace, writer
        self._env, self._tutor = writer.env, Tutor(writer.env.tutor)
        self._query = ""  # The memory query: what the agent said that it would look at next.
        # The blocks of a bootstrap tick in progress.
        self._given: Mapping[str, Block] | None = None
        self.error: str | None = None  # The latest error.

    async def run(self) -> None:
        node = self._node
        for left in range(self._env.max_turns, 0, -1):
            if not self._is_running():
                return
            try:
                self._tutor.observe(await self.tick(left))
            except ContextFull as full:
                node.ending, self.error = node.ending or "context_full", str(full)
        if self._is_running():
            node.ending = "turn_limit"

    async def tick(self, left: int, given: Mapping[str, Block] | None = None) -> bool:
        """Runs one tick and returns whether it went well. `given` blocks replace the model's."""
        self._given, self.error = given, None
        try:
            await self._open(left)
            await self._write("orientation")
            action, ran = await self._act()
            if ran.error:
                self._add("error", self._failure(ran))
                self._add("outcome", "\n".join(["The action failed.", *await self._delegated()]))
                return False
            returned = await self._delegated()
            output = ran.output + ("" if ran.value is None else json.dumps(ran.value))
            verdict = await self._check(output) if self._is_running() else None
        except _Ended:
            return False
        said = {True: ["The evaluation passed."], False: ["The evaluation failed."], None: []}
        printed = f"Output: {self._cut(output) or 'none'}"
        self._add("outcome", "\n".join([printed, *returned, *said[verdict]]))
        doubted = any(answer.p_yes < 0.5 for answer in action.answers)
        return verdict is not False and not doubted

    async def execute(
        self, code: str, entry: str, *arguments: Any, **options: Any
    ) -> SandboxResult:
        """Runs code in the sandbox. In lockstep it runs alone, so that load causes no timeouts."""
        seconds = self._node.seconds_left
        run = partial(
            self._workspace.sandbox.run, code, entry, arguments, seconds=seconds, **options
        )
        return run() if self._writer.model.lockstep else await asyncio.to_thread(run)

    def _is_running(self) -> bool:
        node, world = self._node, self._workspace.world
        if node.ending is None and world and world.solved is not None:
            own = "done" if world.solved else "lost"
            node.ending = "overtaken" if node.depth else own
        if node.ending is None and not node.seconds_left:
            node.ending = "out_of_time"
        return node.ending is None

    async def _open(self, left: int) -> None:
        node, workspace = self._node, self._workspace
        stuck = self._tutor.is_due
        advice = await self._tutor.advise(self._writer.in_view(node)[1]) if stuck else ""
        hurry = f", {node.seconds_left:.0f} seconds" if node.seconds_left < _HURRY_SECONDS else ""
        tools = f"Tools: {', '.join(workspace.tools(node))}"
        if node.depth and left == self._env.max_turns:
            # A subagent's tools differ from the root's.
            tools = f"Tools:\n{workspace.manual(node)}"
        self._add("task_reminder", f"{node.contract.reminder()}\n{tools}\nTicks: {left}{hurry}")
        seen = [workspace.world.observe()] if workspace.world else []
        if workspace.memory and self._given is None:
            last = [block.body for block in self._writer.blocks if block.type == "outcome"][-1:]
            situation = "\n".join([*seen, *last, self._query])
            in_view = {block.index for block in self._writer.in_view(node)[0]}
            found = workspace.memory.search(self._query, in_view, count=1)
            seen += [f"From memory: {self._cut(block.body)}" for block in found]
            seen += [f"Your note: {note}" for note in workspace.memory.notes_near(situation)]
        query = self._query if workspace.memory else None
        self._add("observation", "\n".join(seen) or "Nothing new.", bm25_query=query or None)
        if advice:
            self._add("tutor", self._cut(advice))

    async def _act(self) -> tuple[Block, SandboxResult]:
        action, fault = await self._write("action")
        assert action
        if fault:
            return action, SandboxResult(error=f"The action was not run: {fault}.")
        tools = self._workspace.tools(self._node)
        ran = await self.execute(action.body, "action", tools=tools, writable=True)
        action.tags += (RAISED,) if ran.error else () if ran.calls else (NO_TOOL,)
        if NO_TOOL in action.tags and self._env.require_tool:
            action.tags += (UNWANTED,)
        return action, ran

    async def _delegated(self) -> list[str]:
        """Runs the subagents that the action started, one by one, and returns their results."""
        node, lines = self._node, []
        for child in [child for child in node.children if child.ending is None]:
            if not self._is_running():
                child.ending = "overtaken"
                continue
            node.start_child(child)
            await TickLoop(child, self._workspace, self._writer).run()
            value = self._cut(json.dumps(child.value))
            said = f"returned {value}" if child.ending == "done" else f"ended: {child.ending}"
            lines.append(f"{child.name} {said}")
        return lines

    async def _check(self, output: str) -> bool | None:
        """Has the model write and run a check of its action. The result affects no score."""
        await self._write("expectation")
        inference, fault = await self._write("observation_inference")
        self._query = one_line(inference.body) if inference and not fault else ""
        evaluation, fault = await self._write("evaluation")
        if evaluation is None:
            return None
        ran = SandboxResult(error=f"The evaluation was not run: {fault}.")
        if not fault:
            tools = self._workspace.tools(self._node, read_only=True)
            ran = await self.execute(evaluation.body, "evaluation", output, tools=tools)
            evaluation.tags += (RAISED,) if ran.error else ()
        if ran.error:
            self._add("error", self._failure(ran))
        return bool(ran.value) and not ran.error

    async def _write(self, kind: str) -> tuple[Block | None, str | None]:
        node, workspace = self._node, self._workspace
        if self._given is not None:
            own = self._given.get(kind)
            return own and self._add(kind, own.body, answers=own.answers), None
        tools = workspace.tools(node, read_only=kind == "evaluation")
        linter = Linter(tools, self._env.require_tool)
        if not self._is_running():
            raise _Ended
        block, fault = await self._writer.write(node, kind, linter)
        if workspace.memory and not fault:
            wanted = kind in self._env.memory.describe
            workspace.memory.add(block, await self._writer.describe(node, block) if wanted else ())
        return block, fault

    def _add(self, kind: str, body: str, **more: Any) -> Block:
        tags = () if self._given is None else (BOOTSTRAP,)
        block = self._writer.add(self._node, kind, body, tags=tags, **more)
        if self._workspace.memory and kind in ("outcome", "error", "tutor"):
            self._workspace.memory.add(block)
        return block

    def _failure(self, ran: SandboxResult) -> str:
        self.error = ran.error
        return "\n".join(filter(None, map(self._cut, (ran.output, ran.error or ""))))

    def _cut(self, text: str) -> str:
        text, room = text.strip(), self._env.shown_characters
        return text if len(text) <= room else f"{text[:room]}... ({len(text)} characters)"
