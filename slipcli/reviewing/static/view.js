// Drawing the page. Names from the data only ever become text nodes.

export const VALUE_KEYS = "1234567890qwertyiopsdfhjklcvbm";
const HUES = [205, 28, 140, 310, 52, 262, 0, 175, 88, 338];

export const $ = (selector) => document.querySelector(selector);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const number = (count) => count.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(1)}%`;

export function questionName({ category, dimension }) {
  return `${category}: ${dimension ?? "is the box right?"}`;
}

// `answer` is a position in the choices, "unknown" or "rejected".
export function answerName(question, answer) {
  if (typeof answer === "string") return answer === "rejected" ? "wrong box" : answer;
  return question.choices[answer] + (question.dimension === null ? " box" : "");
}

export function keyOf(question, answer) {
  if (typeof answer === "string") return answer === "rejected" ? "x" : "u";
  const isLast = answer === question.choices.length - 1;
  if (isLast) return question.dimension === null ? "x" : "n";
  return VALUE_KEYS[answer] ?? "";
}

function colour(node, question, answer) {
  const key = keyOf(question, answer);
  const grey = key === "u" || key === "n";
  node.style.setProperty("--tint", grey ? "#aab2bf" : `hsl(${key === "x" ? 0 : HUES[answer % HUES.length]} 78% 68%)`);
}

export function buildTiles(tiles) {
  $("#grid").replaceChildren(
    ...tiles.map((tile, index) => {
      const src = `data:image/jpeg;base64,${tile.thumbnail}`;
      const picture = Object.assign(new Image(), { src, alt: "", draggable: false });
      const outline = document.createElementNS("http://www.w3.org/2000/svg", "svg");
      const polygon = document.createElementNS(outline.namespaceURI, "polygon");
      outline.setAttribute("viewBox", "0 0 1 1");
      polygon.setAttribute("points", tile.outline.join(" "));
      outline.append(polygon);
      const size = element("span", "size", `${Math.max(...tile.size)} px`); // every crop fills its tile, large or small
      const node = element("div", "tile", element("div", "picture", picture, outline, size), element("div", "caption"));
      Object.assign(node, { id: `tile-${index}`, role: "option" });
      Object.assign(node.dataset, { index, row: tile.row });
      return node;
    }),
  );
}

export function drawTiles(question, { queue, tiles, answers, cursor }, selected) {
  tiles.forEach((tile, index) => {
    const node = $("#grid").children[index];
    const shown = answers[index] ?? tile.suggestion;
    const isAnswered = answers[index] !== null;
    node.classList.toggle("answered", isAnswered);
    node.classList.toggle("cursor", index === cursor);
    node.ariaSelected = selected.has(index);
    const caption = node.lastChild;
    if (shown === undefined) return caption.replaceChildren();
    colour(node, question, shown);
    caption.title = answerName(question, shown);
    const score = queue === "check" ? tile.score?.toFixed(2) : "";
    caption.replaceChildren(element("span", "name", caption.title), element("span", "mark", isAnswered ? "✓" : (score ?? "")));
  });
  const current = JSON.stringify(answers[cursor] ?? tiles[cursor]?.suggestion);
  for (const button of $("#choices").children) button.classList.toggle("current", button.dataset.answer === current);
  $("#grid").setAttribute("aria-activedescendant", `tile-${cursor}`);
  $(".cursor")?.scrollIntoView({ block: "nearest" });
  $("#next").classList.toggle("ready", tiles.length > 0 && !answers.includes(null));
}

export function drawSurroundings(tile) {
  const figure = $("#surroundings");
  figure.hidden = !tile;
  if (!tile) return;
  const source = `surroundings/${tile.row}`;
  if (figure.firstChild.getAttribute("src") !== source) figure.firstChild.src = source;
  figure.lastChild.textContent = `${tile.image} · ${tile.size.join(" × ")} px`;
  const { left, right } = $(".cursor").getBoundingClientRect();
  figure.classList.toggle("left", (left + right) / 2 > $("main").clientWidth / 2);
}

export function drawPanel(question, { queue, tiles, counts, standings, check }) {
  const offered = [...question.choices.keys(), "unknown"];
  if (question.dimension !== null && tiles.some((tile) => tile.isDetected)) offered.push("rejected");
  $("#choices").classList.toggle("crowded", offered.length > 13);
  $("#choices").replaceChildren(...offered.map((answer) => choiceButton(question, answer, counts, standings[answer])));
  $("#progress").replaceChildren(element("b", "", number(counts.answered)), ` of ${number(counts.objects)} labelled by people`);
  $("#note").replaceChildren(...(queue === "check" ? checkNote(check) : [queueNote(queue, standings)]));
}

function choiceButton(question, answer, counts, standing) {
  const count = answer === "unknown" ? counts.unknown : counts.labels[answer];
  const button = element(
    "button",
    "choice",
    element("kbd", "", keyOf(question, answer).toUpperCase()),
    element("span", "name", answerName(question, answer)),
    element("span", count ? "count" : "count none", count === undefined ? "" : number(count)),
  );
  button.dataset.answer = JSON.stringify(answer);
  button.title = answerName(question, answer);
  if (counts.scenes[answer]) button.title += `: labelled in ${number(counts.scenes[answer])} scene(s)`;
  colour(button, question, answer);
  if (standing) {
    button.dataset.state = standing.state;
    button.append(element("span", "standing", standing.text));
    if (standing.share !== null) button.style.setProperty("--done", `${100 * standing.share}%`);
  }
  return button;
}

function queueNote(queue, standings) {
  if (queue === "calibrate") return "Random draws, with no suggestion. A value is judged once its draws are all answered.";
  if (standings.length) return "These are picked to teach, so they do not count towards calibration.";
  return "Nothing can be certified until a teacher is tuned on these labels. Aim at 30 or more of each value that occurs.";
}

function checkNote({ matching, left, sample }) {
  const progress = `${number(left)} of ${number(matching)} left to check.`;
  if (!sample) return [`The least sure come first. ${progress}`];
  if (!sample.checked) return [`Answer in full to learn the share that is wrong. ${progress}`];
  const [low, high] = sample.interval.map(percent);
  const unknown = sample.unknown ? `, besides ${number(sample.unknown)} unknown` : "";
  const basis = `95% interval ${low} to ${high}, from ${number(sample.wrong)} of ${number(sample.checked)}${unknown}.`;
  return [element("b", "estimate", `${percent(sample.wrong / sample.checked)} wrong`), `${basis} ${progress}`];
}
