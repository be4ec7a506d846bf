// Names and credits come from users and services, so they enter the page only as text, never as markup.
const RANKS = ["family", "subfamily", "genus", "species"];
const $ = (id) => document.getElementById(id);
const form = document.querySelector("form");
let about, shown; // the model's facts; the entry and the animal on the page
let latest = 0; // counts what was asked for, so that a slow answer cannot replace a newer one

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

async function ask(path, options) {
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("The server cannot be reached. Is it running, and are you on its network?");
  });
  const body = await response.json().catch(() => null);
  if (response.ok) return body;
  throw new Error(body?.detail?.[0]?.msg ?? body?.detail ?? `The server failed (error ${response.status}).`);
}

function showOnly(...ids) {
  for (const id of ["problem", "welcome", "frame", "verdict", "likeliest", "sighting"]) $(id).hidden = !ids.includes(id);
}

function complain(error) {
  $("problem").textContent = error.message;
  $("problem").hidden = false;
  scrollTo(0, 0);
}

const percent = (p) => (p > 0.99 ? ">99%" : p < 0.01 ? "<1%" : `${Math.floor(100 * p + 1e-6)}%`);
const styleOf = (rank) => (rank === "genus" || rank === "species" ? "latin" : "");
const titleOf = (animal) => (animal ? (animal.name ?? "Not sure") : "No animal found");

function share(tag, probability) {
  const element = make(tag, { className: probability >= about.sure ? "share" : "share unsure" }, percent(probability));
  element.style.setProperty("--share", `${100 * probability}%`);
  return element;
}

function showVerdict(certainty, answer, advice, rank) {
  Object.assign($("certainty"), { textContent: certainty, className: rank === "species" ? "eyebrow sure" : "eyebrow" });
  Object.assign($("answer"), { textContent: answer, className: styleOf(rank) });
  $("advice").textContent = advice;
  $("lineage").hidden = true;
}

function show(entry, index = 0) {
  const animal = entry.animals[index];
  shown = { entry, index, animal };
  if ($("photo").getAttribute("src") !== entry.preview) $("photo").src = entry.preview;
  $("boxes").replaceChildren(...entry.animals.map((_, number) => box(entry, number, number === index)));
  if (!animal) {
    const advice = entry.reason ? `${entry.reason[0].toUpperCase()}${entry.reason.slice(1)}.` : "If there is one, get closer and try again.";
    showVerdict("Nothing to name", titleOf(animal), advice);
    return showOnly("frame", "verdict");
  }
  const advice = [
    entry.animals.length > 1 && `Animal ${index + 1} of ${entry.animals.length}. Tap a box to see another.`,
    !animal.familiar && "It looks unlike the training photos, so it may be a species that this model does not know.",
    animal.rank !== "species" && "The species is in doubt: compare it with the examples below.",
  ];
  const certainty = animal.rank ? `${animal.rank} · ${percent(animal.probability)} sure` : "No rank is sure";
  showVerdict(certainty, titleOf(animal), advice.filter(Boolean).join(" "), animal.rank);
  $("lineage").hidden = false;
  $("lineage").tBodies[0].replaceChildren(...RANKS.map((rank) => rankRow(rank, animal.lineage[rank])));
  $("candidates").replaceChildren(...animal.candidates.map(candidate));
  offerSighting();
  showOnly("frame", "verdict", "likeliest", about.sighting_species.length && "sighting");
}

function box(entry, number, chosen) {
  const [x0, y0, x1, y1] = entry.animals[number].box.map((at, i) => (100 * at) / (i % 2 ? entry.height : entry.width));
  const facts = { className: "box", ariaPressed: chosen, ariaLabel: `Animal ${number + 1}`, onclick: () => show(entry, number) };
  const element = make("button", facts, entry.animals.length > 1 ? make("span", {}, number + 1) : "");
  Object.assign(element.style, { left: `${x0}%`, top: `${y0}%`, width: `${x1 - x0}%`, height: `${y1 - y0}%` });
  return element;
}

function rankRow(rank, taxon) {
  const cells = taxon.name
    ? [make("td", { className: styleOf(rank) }, taxon.name), share("td", taxon.probability)]
    : [make("td", { className: "soft", colSpan: 2 }, "none recorded")];
  return make("tr", {}, make("th", { scope: "row" }, rank), ...cells);
}

function candidate({ name, probability }, position) {
  const examples = make("div", { className: "examples" });
  const summary = make("summary", {}, make("span", { className: "latin" }, name), share("span", probability));
  const fill = async () => {
    const crops = await ask(`examples?${new URLSearchParams({ species: name })}`);
    examples.replaceChildren(...crops.map((crop) => example(name, crop)));
    if (!crops.length) examples.append(make("p", { className: "soft small" }, "The model has no example to show."));
  };
  const ontoggle = () => examples.hasChildNodes() || fill().catch(complain);
  return make("details", { ontoggle, open: position < 2 || probability >= 0.1 }, summary, examples);
}

function example(species, { picture, attribution, license, url }) {
  const credit = [attribution, !attribution?.includes(license) && license].filter(Boolean).join(", ") || "Credit unknown";
  const linked = /^https?:\/\//i.test(url) ? make("a", { href: url, target: "_blank", rel: "noreferrer" }, credit) : credit;
  return make("figure", {}, make("img", { src: picture, alt: species }), make("figcaption", {}, linked));
}

function offerSighting() {
  const sent = shown.entry.sightings[shown.index];
  const likeliest = shown.animal.candidates.map(({ name }) => name).filter((name) => about.sighting_species.includes(name));
  const group = (label, names) => make("optgroup", { label }, ...names.map((name) => new Option(name, name)));
  form.species.replaceChildren(group("Likeliest", likeliest), group("All species", about.sighting_species));
  form.species.value = sent ?? shown.animal.lineage.species.name;
  Object.assign($("sent"), { className: "", textContent: sent ? `Sent as ${sent}. Thank you.` : "" });
  form.species.onchange();
}

form.species.onchange = () => {
  $("send").textContent = form.species.value === shown.animal.lineage.species.name ? "Confirm and send" : "Correct and send";
  $("send").disabled = form.species.value === shown.entry.sightings[shown.index];
};

form.onsubmit = async (event) => {
  event.preventDefault();
  const { entry, index } = shown;
  const body = JSON.stringify({ animal: index, species: form.species.value, observer: form.observer.value });
  $("send").disabled = true;
  try {
    const headers = { "Content-Type": "application/json" };
    entry.sightings[index] = (await ask(`history/${entry.id}/sighting`, { method: "POST", headers, body })).species;
    if (shown.animal) offerSighting();
    await showHistory();
  } catch (error) {
    Object.assign($("sent"), { className: "failed", textContent: error.message });
    $("send").disabled = false;
  }
};

async function showHistory() {
  const entries = await ask("history");
  const tile = (entry) => {
    const onclick = () => (latest++, document.body.classList.remove("busy"), show(entry), scrollTo(0, 0));
    const name = make("span", { className: styleOf(entry.animals[0]?.rank) }, titleOf(entry.animals[0]));
    return make("button", { onclick }, make("img", { loading: "lazy", src: entry.preview, alt: "" }), name);
  };
  $("history").replaceChildren(...entries.map(tile));
  $("past").hidden = !entries.length;
}

async function send(file) {
  const turn = ++latest;
  const local = URL.createObjectURL(file);
  const body = new FormData();
  body.append("photo", file);
  $("photo").src = local;
  $("boxes").replaceChildren();
  showVerdict("One moment", "Looking…", "");
  showOnly("frame", "verdict");
  document.body.classList.add("busy");
  scrollTo(0, 0);
  try {
    await ready;
    if (file.size > about.most_bytes) throw new Error(`The photo is over the limit of ${about.most_bytes / 1e6} MB.`);
    const entry = await ask("predict", { method: "POST", body });
    if (turn === latest) show(entry);
    await showHistory();
  } catch (error) {
    if (turn === latest) showOnly("welcome");
    complain(error);
  } finally {
    if (turn === latest) document.body.classList.remove("busy");
    URL.revokeObjectURL(local);
  }
}

for (const input of [$("camera"), $("upload")]) {
  input.onchange = () => {
    if (input.files.length) send(input.files[0]);
    input.value = ""; // so that the same file can be chosen again
  };
}
$("photo").onload = ({ target }) => $("frame").style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => (event.preventDefault(), event.dataTransfer.files.length && send(event.dataTransfer.files[0]));
$("clear").onclick = () => {
  if (!confirm("Erase all your photos from this server?")) return;
  ask("history", { method: "DELETE" }).then(() => (showOnly("welcome"), showHistory())).catch(complain);
};

const ready = ask("model").then((facts) => {
  about = facts;
  $("known").textContent = `${about.species.length.toLocaleString("en")} species`;
  return showHistory();
});
ready.catch(complain);
