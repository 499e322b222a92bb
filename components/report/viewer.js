// The episode viewer. All that comes from an episode is set as text, never as markup.
const byId = (id) => document.getElementById(id);
const episodes = JSON.parse(byId("episodes").textContent);
let at = 0;

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text ?? "";
  element.className = className ?? "";
  return element;
}

const short = (value) => (typeof value === "number" ? +value.toPrecision(4) : value);

function showTurn(turn) {
  for (const message of turn.messages) {
    const box = add(byId("chat"), "div", "", message.role === "assistant" ? "message reply" : "message");
    add(box, "small", message.role);
    if (message.thought) add(add(box, "pre"), "em", message.thought);
    add(box, "pre", message.text);
    for (const call of message.calls) add(add(box, "pre"), "strong", call);
  }
  const advantage = turn.advantage === null ? "" : `, advantage ${short(turn.advantage)}`;
  if (turn.reward || advantage) add(byId("chat"), "p", `reward ${short(turn.reward)}${advantage}`);
}

// A game shows one turn beside its board. A chat is shown whole.
function show() {
  const { facts, turns } = episodes[byId("episode").selectedIndex];
  const stepped = turns.some((turn) => turn.board);
  byId("facts").textContent = facts.map(([name, value]) => `${name}: ${short(value)}`).join(" · ");
  byId("place").textContent = stepped ? `move ${at + 1} of ${turns.length}` : "";
  byId("back").hidden = byId("next").hidden = byId("board").hidden = !stepped;
  byId("back").disabled = at === 0;
  byId("next").disabled = at >= turns.length - 1;
  byId("board").replaceChildren();
  byId("chat").replaceChildren();
  for (const row of turns[at]?.board ?? []) {
    const line = add(byId("board"), "tr");
    for (const cell of row) add(line, "td", cell).dataset.cell = cell;
  }
  (stepped ? [turns[at]] : turns).forEach(showTurn);
}

function goTo(turn) {
  at = turn;
  show();
}

for (const episode of episodes) add(byId("episode"), "option", episode.title);
byId("episode").onchange = () => goTo(0);
byId("back").onclick = () => goTo(at - 1);
byId("next").onclick = () => goTo(at + 1);
show();
