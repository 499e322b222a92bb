// The episode viewer, which shows the `EpisodeSet`s of episodes.py.
const ROLES = { assistant: "the model's reply", user: "what the model was shown", tool: "a tool's result" };
const BADGES = { solved: "good", "not solved": "bad" };
const FIRST_MESSAGES = 6, LAST_MESSAGES = 5; // Of a longer chat, the middle is folded.
let items = []; // Those of the chosen set that pass the filter.

const chosenSet = () => data.sets[byId("set").selectedIndex];
const hasBoards = (side) => side.turns.length > 0 && side.turns.every((turn) => turn.board);
const messagesOf = (side) => side.turns.flatMap((turn) => turn.messages);
const lastFrame = (side) => side.turns.length - (side.last?.board ? 0 : 1);

function addMessage(parent, message, note = "") {
  const style = Object.hasOwn(ROLES, message.role) ? message.role : "";
  const box = add(parent, "div", `message ${style}${message.failed ? " failed" : ""}`);
  add(box, "small", "", [message.role, message.failed && "failed", note].filter(Boolean).join(" · "));
  if (message.thought) add(box, "pre", "thought", message.thought);
  if (message.text) add(box, "pre", "", message.text);
  else if (!message.calls && !message.thought) add(box, "pre", "thought", "(empty)");
  for (const call of message.calls ?? []) add(box, "pre", "call", call);
}

function addTurn(parent, turn, messages = turn.messages) {
  const reply = messages.findLast((message) => message.role === "assistant");
  for (const message of messages) addMessage(parent, message, message === reply ? turn.note : "");
}

// `first` is the cell's symbol at the start, which a lake's player hides by standing there.
function addCell(parent, symbol, first) {
  const under = data.legend[first], isHidden = ["hole", "goal"].includes(under) && symbol !== first;
  const meaning = isHidden ? `player on ${under}` : data.legend[symbol];
  const cell = add(parent, "span", "cell", meaning ? "" : symbol);
  if (meaning) cell.dataset.is = cell.title = meaning;
}

// A chat is shown to its end, less the first `shared` messages, which are above both sides.
function addChat(parent, side, shared) {
  const chat = add(parent, "div", "chat");
  side.turns.forEach((turn, at) => {
    const skipped = at && turn.number - side.turns[at - 1].number - 1;
    if (skipped) add(chat, "p", "gap", `${skipped} turns not shown`);
    addTurn(chat, turn, turn.messages.slice(at ? 0 : shared));
  });
  if (side.last) addMessage(chat, { role: "last state", text: side.last.text });
  const middle = [...chat.children].slice(FIRST_MESSAGES, -LAST_MESSAGES);
  if (middle.length < 3) return;
  const unfold = add(chat, "button", "unfold", "Show the messages between");
  middle[0].before(unfold);
  for (const message of middle) message.remove();
  unfold.onclick = () => unfold.replaceWith(...middle);
}

// A game shows one board at a time. Frame 0 is the start, and frame N follows move N.
function addGame(parent, side, wanted) {
  const frame = Math.min(wanted, lastFrame(side)), turn = side.turns[frame];
  const rows = (turn ?? side.last).board, columns = [...rows[0]].length;
  const game = add(parent, "div", columns > 12 ? "game large" : "game"), figure = add(game, "figure");
  const board = add(figure, "div", "board");
  board.style.setProperty("--columns", columns);
  board.role = "img";
  board.ariaLabel = rows.join("\n");
  const start = [...side.turns[0].board.join("")];
  [...rows.join("")].forEach((symbol, at) => addCell(board, symbol, start[at]));
  const moves = side.turns.at(-1).number, where = turn ? `Before move ${turn.number} of ${moves}` : "Last state";
  const isCutShort = turn && frame === lastFrame(side);
  add(figure, "figcaption", "", where + (isCutShort ? ". The board after it was not recorded" : ""));

  const beside = add(game, "div"), list = add(beside, "div", "moves");
  side.turns.forEach((own, at) => {
    const reply = own.messages.findLast((message) => message.role === "assistant")?.text ?? "";
    const button = add(list, "button", "", reply && reply.length <= 12 ? reply : `${own.number}`);
    button.title = `Move ${own.number}`;
    button.ariaPressed = at === frame;
    button.onclick = () => {
      showFrame(at);
      byId("move").focus({ preventScroll: true }); // This button has just been replaced.
    };
  });
  const shown = turn ?? side.turns.at(-1);
  addTurn(beside, shown, shown.messages.filter((m) => m.role !== "system" && (turn || m.role === "assistant")));
}

function showFrame(frame) {
  const { sides } = items[byId("item").selectedIndex], isGame = sides.every(hasBoards);
  const end = Math.max(...sides.map(lastFrame)), shared = showShared(sides, isGame);
  byId("sides").replaceChildren();
  byId("sides").className = isGame ? "boards" : "";
  for (const side of sides) {
    const column = add(byId("sides"), "div", "side"), heading = add(column, "h3", "", side.label ?? "");
    add(heading, "span", `badge ${BADGES[side.result] ?? ""}`, side.result);
    add(column, "small", "", side.facts.join(" · "));
    if (isGame) addGame(column, side, frame);
    else addChat(column, side, shared);
  }
  byId("stepper").hidden = !isGame;
  byId("move").max = end;
  byId("move").value = Math.min(frame, end);
  byId("back").disabled = frame <= 0;
  byId("next").disabled = frame >= end;
  showLegend(sides, isGame);
}

// Shows once what opens both sides, and returns how many messages that is.
function showShared(sides, isGame) {
  const [first, other] = sides.map((side) => side.turns[0]?.messages ?? []), box = byId("shared");
  const isShared = (message, at) =>
    message.role !== "assistant" && JSON.stringify(message) === JSON.stringify(other?.[at]);
  const differs = first.findIndex((message, at) => !isShared(message, at));
  const count = differs < 0 ? first.length : differs;
  box.replaceChildren();
  for (const message of isGame ? first.filter((m) => m.role === "system") : first.slice(0, count)) {
    addMessage(box, message);
  }
  return count;
}

function showLegend(sides, isGame) {
  const legend = byId("legend"), roles = new Set(sides.flatMap(messagesOf).map((message) => message.role));
  legend.replaceChildren();
  for (const [symbol, meaning] of isGame ? Object.entries(data.legend) : []) {
    const key = add(legend, "span", "key");
    addCell(key, symbol);
    key.append(meaning);
  }
  for (const role of Object.keys(ROLES).filter((name) => roles.has(name))) {
    const key = add(legend, "span", "key");
    add(key, "span", `message ${role}`);
    key.append(ROLES[role]);
  }
  add(legend, "span", "", sides[0].problem && `id: ${sides[0].problem}`);
}

// An episode opens at its last state, where two models differ.
function showItem(index) {
  byId("item").selectedIndex = index;
  byId("previous-item").disabled = index === 0;
  byId("next-item").disabled = index === items.length - 1;
  showFrame(Infinity);
}

function showKind(kind) {
  const set = chosenSet(), total = kind ? set.kinds[kind] : set.total;
  items = kind ? set.items.filter((item) => item.kind === kind) : set.items.slice(0, set.leading || undefined);
  for (const button of byId("filters").children) button.ariaPressed = button.value === kind;
  byId("item").replaceChildren();
  for (const item of items) add(byId("item"), "option", "", item.title);
  byId("sample").textContent = items.length < total ? `The report holds ${items.length} of these ${total.toLocaleString("en")}.` : "";
  showItem(Math.max(0, items.findIndex(({ sides }) => sides.some((s) => s.result !== sides[0].result))));
}

function showSet() {
  const set = chosenSet(), kinds = Object.entries(set.kinds);
  byId("filters").replaceChildren();
  for (const [kind, count] of kinds.length ? [["", set.total], ...kinds] : []) {
    const button = add(byId("filters"), "button", "", `${kind || "all"} ${count.toLocaleString("en")}`);
    button.value = kind;
    button.disabled = !count;
    button.onclick = () => showKind(kind);
  }
  showKind("");
}

if (data.sets.length) {
  for (const set of data.sets) add(byId("set"), "option", "", set.name);
  byId("set").onchange = showSet;
  byId("item").onchange = () => showItem(byId("item").selectedIndex);
  byId("previous-item").onclick = () => showItem(byId("item").selectedIndex - 1);
  byId("next-item").onclick = () => showItem(byId("item").selectedIndex + 1);
  byId("move").oninput = () => showFrame(byId("move").valueAsNumber);
  byId("back").onclick = () => showFrame(byId("move").valueAsNumber - 1);
  byId("next").onclick = () => showFrame(byId("move").valueAsNumber + 1);
  showSet();
}
