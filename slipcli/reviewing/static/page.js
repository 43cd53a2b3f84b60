// The page's state, and what keys and clicks do to it.

import { Outbox, ask } from "./outbox.js";
import { $, buildTiles, drawPanel, drawSurroundings, drawTiles, keyOf, answerName, questionName } from "./view.js";

const UNDO_DEPTH = 100;
const QUEUES = ["check", "calibrate", "seed"]; // a new tab opens the first that it can
const FINISHED = {
  seed: "Every object has a label for this question.",
  calibrate: "No draws are left for this question. Go through the others with ], and then run slip care calibrate.",
  check: "Nothing is left to check under this filter.",
};

const overview = await ask("overview");
const { questions } = overview;
const storageKey = `review ${overview.key}`;
const outbox = new Outbox(overview.key, afterSending);
const filterForm = $("#filter").elements;

// `grid` is all that is on show, and each entry of `done` has the grid as it was before a key press.
let { tab = crypto.randomUUID(), grid, done = [] } = JSON.parse(sessionStorage.getItem(storageKey)) ?? {};
let selected = new Set();
let anchor = 0;
let showsSurroundings = false;
let isLoading = false;
let changes = 0; // lets a late reply be told from a current one

const question = () => questions[grid.question];
const targets = () => (selected.size ? [...selected] : grid.tiles.length ? [grid.cursor] : []);
const unanswered = () => [...grid.answers.keys()].filter((index) => grid.answers[index] === null);
const boxQuestion = () => questions.findIndex((own) => own.category === question().category && own.dimension === null);

function showProblem(text) {
  Object.assign($("#problem"), { textContent: text ?? "", hidden: !text });
}

function drawSaved() {
  const unsent = outbox.presses.length;
  Object.assign($("#saved"), { value: unsent ? `${unsent} unsaved` : "All saved", className: unsent ? "unsaved" : "" });
}

function draw() {
  drawTiles(question(), grid, selected);
  drawSurroundings(showsSurroundings && grid.tiles[grid.cursor]);
  drawSaved();
}

function remember() {
  sessionStorage.setItem(storageKey, JSON.stringify({ tab, grid, done }));
}

function show(next) {
  grid = next;
  changes += 1;
  selected = new Set();
  anchor = grid.cursor;
  const closed = question().closed[grid.queue];
  for (const button of $("#queues").children) {
    button.ariaPressed = button.dataset.queue === grid.queue;
    button.classList.toggle("closed", questions.every((own) => own.closed[button.dataset.queue]));
  }
  $("#question").value = grid.question;
  $("#filter").hidden = grid.queue !== "check" || Boolean(closed);
  $("#accept-hint").hidden = grid.queue === "calibrate";
  $("aside").hidden = Boolean(closed);
  const said = question().choices.map((_, choice) => new Option(answerName(question(), choice), choice));
  filterForm.choice.replaceChildren(new Option("any answer", ""), ...said);
  for (const name of ["choice", "lowest", "highest"]) filterForm[name].value = grid.filter[name] ?? "";
  filterForm.sample.checked = Boolean(grid.filter.is_sample);
  Object.assign($("#message"), { textContent: closed ?? FINISHED[grid.queue], hidden: grid.tiles.length > 0 });
  buildTiles(grid.tiles);
  if (!closed) drawPanel(question(), grid);
  draw();
  remember();
}

async function open(queue, number, filter) {
  if (isLoading) return;
  filter ??= { is_sample: grid?.filter.is_sample, choice: questions[number].dimension === null ? 0 : null };
  const empty = { queue, question: number, filter, tiles: [], answers: [], cursor: 0 };
  if (questions[number].closed[queue]) return show(empty);
  isLoading = true;
  $("#grid").ariaBusy = true;
  try {
    await outbox.flush();
    show({ ...empty, ...(await ask("grid", { tab, queue, question: number, filter })) });
    if (!outbox.presses.length) showProblem();
  } catch (error) {
    showProblem(error.message);
  } finally {
    isLoading = false;
    $("#grid").ariaBusy = false;
  }
}

const nextGrid = () => open(grid.queue, grid.question, grid.filter);

function openQueue(queue) {
  const first = questions.findIndex((own) => !own.closed[queue]);
  const stays = grid && (first < 0 || !question().closed[queue]);
  return open(queue, stays ? grid.question : Math.max(first, 0));
}

// Takes up the answers and counts on disk, which another tab may have changed.
async function refresh() {
  if (!grid?.counts || outbox.presses.length) return;
  const asked = ++changes;
  const { queue, question: number, filter, tiles } = grid;
  const rows = tiles.map((tile) => tile.row);
  const reply = await ask("grid", { tab, queue, question: number, filter, rows }).catch(() => null);
  if (!reply || asked !== changes) return;
  Object.assign(grid, reply);
  drawPanel(question(), grid);
  draw();
  remember();
}

function afterSending(problem) {
  showProblem(problem);
  drawSaved();
  refresh();
}

function send(content) {
  const name = crypto.randomUUID();
  changes += 1;
  outbox.add({ name, catalogue: overview.key, queue: grid.queue, ...content });
  return name;
}

// `answerFor(tile)` gives a choice, "unknown", "rejected", or undefined to pass the tile over.
function answer(answerFor) {
  const given = targets().map((index) => [index, answerFor(grid.tiles[index], index)]).filter(([, one]) => one !== undefined);
  if (!given.length) return;
  const replies = given.flatMap(([index, one]) => {
    const { row } = grid.tiles[index];
    if (one === "rejected") return { question: boxQuestion(), row, choice: 1 };
    const reply = { question: grid.question, row, choice: one === "unknown" ? null : one };
    return grid.answers[index] === "rejected" ? [{ question: boxQuestion(), row, choice: 0 }, reply] : reply;
  });
  done = [...done.slice(1 - UNDO_DEPTH), { name: send({ replies }), before: structuredClone(grid) }];
  for (const [index, one] of given) grid.answers[index] = one;
  const [left, first] = [unanswered(), Math.min(...targets())];
  moveTo(left.find((index) => index > first) ?? left[0] ?? grid.cursor);
  remember();
}

const give = (choice) => answer((tile) => (choice === "rejected" && !tile.isDetected ? undefined : choice));

function accept() {
  if (!unanswered().length) return nextGrid();
  answer((tile, index) => (grid.answers[index] === null ? tile.suggestion : undefined));
}

function undo() {
  const last = done.pop();
  if (!last) return;
  send({ undoes: last.name });
  show(last.before);
}

function select(indices) {
  selected = new Set(indices);
  draw();
}

function moveTo(index, extend = false) {
  grid.cursor = Math.max(Math.min(index, grid.tiles.length - 1), 0);
  if (!extend) anchor = grid.cursor;
  const [from, to] = [Math.min(anchor, grid.cursor), Math.max(anchor, grid.cursor)];
  select(extend ? [...grid.tiles.keys()].slice(from, to + 1) : []);
}

function turnQuestion(step) {
  const numbers = [...questions.keys()].filter((one) => one === grid.question || !questions[one].closed[grid.queue]);
  open(grid.queue, numbers.at((numbers.indexOf(grid.question) + step) % numbers.length));
}

function actionFor(event) {
  // Some layouts have their digits under Shift.
  const key = /^Digit\d$/.test(event.code) && !"[]".includes(event.key) ? event.code.at(-1) : event.key.toLowerCase();
  const columns = getComputedStyle($("#grid")).gridTemplateColumns.split(" ").length;
  const step = { arrowleft: -1, arrowright: 1, arrowup: -columns, arrowdown: columns }[key];
  const alike = (index) => grid.tiles[index].suggestion === grid.tiles[grid.cursor].suggestion;
  const commands = {
    enter: accept,
    z: undo,
    a: () => select(unanswered()),
    g: () => select(unanswered().filter(alike)),
    ".": nextGrid,
    "[": () => turnQuestion(-1),
    "]": () => turnQuestion(1),
    " ": () => ((showsSurroundings = !showsSurroundings), draw()),
    escape: () => ((showsSurroundings = false), select([])),
  };
  if (event.ctrlKey || event.metaKey || event.altKey) return "za[]".includes(key) && !event.shiftKey ? commands[key] : undefined;
  if (step) return () => grid.tiles[grid.cursor + step] && moveTo(grid.cursor + step, event.shiftKey);
  const choice = [...question().choices.keys(), "unknown", "rejected"].find((one) => keyOf(question(), one) === key);
  return commands[key] ?? (choice === undefined ? undefined : () => give(choice));
}

addEventListener("keydown", (event) => {
  const isOnButton = event.target.matches("button") && ["Enter", " "].includes(event.key);
  const action = grid && !isOnButton && !event.target.matches("input, select") && actionFor(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not answer for objects that nobody has looked at.
  if (!isLoading && !(event.repeat && !event.key.startsWith("Arrow"))) action();
});

$("#grid").addEventListener("pointerdown", (event) => {
  const index = Number(event.target.closest(".tile")?.dataset.index);
  if (event.button || Number.isNaN(index)) return;
  if (!event.ctrlKey && !event.metaKey) return moveTo(index, event.shiftKey);
  const others = targets().filter((one) => one !== index);
  grid.cursor = anchor = index;
  select(selected.has(index) ? others : [...others, index]);
});
$("#grid").addEventListener("pointerover", (event) => {
  const tile = event.target.closest(".tile");
  if (tile && event.buttons === 1) select([...targets(), Number(tile.dataset.index)]);
});
$("#grid").addEventListener("dblclick", () => ((showsSurroundings = !showsSurroundings), draw()));
$("#choices").addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button && !isLoading) give(JSON.parse(button.dataset.answer));
});
$("#queues").addEventListener("click", ({ target }) => target.dataset.queue && openQueue(target.dataset.queue));
$("#next").addEventListener("click", nextGrid);
$("#question").addEventListener("change", ({ target }) => open(grid.queue, Number(target.value)));
$("#filter").addEventListener("submit", (event) => event.preventDefault());
$("#filter").addEventListener("change", () => {
  const read = (name) => (filterForm[name].value === "" ? null : Number(filterForm[name].value));
  const limits = { choice: read("choice"), lowest: read("lowest"), highest: read("highest") };
  open("check", grid.question, { ...limits, is_sample: filterForm.sample.checked });
});
// The keys belong to the grid again as soon as a control has done its work.
addEventListener("click", ({ target }) => target.closest("button") && $("#grid").focus());
addEventListener("change", ({ target }) => target.type !== "number" && $("#grid").focus());
$("#filter").addEventListener("keydown", ({ key }) => key === "Enter" && $("#grid").focus());
addEventListener("focus", () => outbox.flush().then(refresh));
addEventListener("storage", drawSaved);
addEventListener("beforeunload", remember);

document.title = `${overview.name} · slip review`;
$("#name").textContent = overview.name;
$("#question").append(...questions.map((own, number) => new Option(questionName(own), number)));
$("#grid").focus();
if (grid) {
  show(grid);
  await outbox.flush();
  await refresh();
} else {
  const isOpen = (queue) => questions.some((own) => !own.closed[queue]);
  await openQueue(QUEUES.find(isOpen) ?? QUEUES[0]);
}
