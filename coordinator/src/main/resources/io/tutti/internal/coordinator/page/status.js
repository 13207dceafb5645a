// Polls the coordinator and draws what it says. Users' names only ever become text nodes.

const POLL_MILLIS = 1000;
const PATIENCE_MILLIS = 10000;
const RATE_SAMPLES = 6; // workers report once a second, so neighbouring samples make a jumpy rate
const CHART_POINTS = 60;
const CHART_WIDTH = 60; // as in the charts' viewBox
const CHART_HEIGHT = 20;
const MAX_LISTED_RANKS = 16;
const TOKEN_KEY = "tutti-token";
const TONES = {
  live: "good", running: "good",
  draining: "warn", degraded: "warn", stalled: "warn",
  disconnected: "bad", failed: "bad",
};

const samples = [];
const charts = { throughput: [], calls: [] };
const find = (selector) => document.querySelector(selector);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step && unit < units.length - 1; unit++) value /= step;
  return value.toFixed(value < 100 && value % 1 !== 0 ? 1 : 0) + units[unit];
}

const bytes = (value) => scaled(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
const count = (value) => scaled(value, 1000, ["", "k", "M", "G"]);
const duration = (millis) => scaled(millis / 1000, 60, [" s", " min", " h"]);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const name = (text) => element("span", "name", text);
const muted = (text) => element("span", "muted", text);
const badge = (state) => element("span", `badge ${TONES[state] ?? ""}`, state);
const chip = (rank, tone) => element("span", `rank ${tone}`, rank);
const jobName = (job, attempt) =>
  element("span", "", name(job), attempt ? muted(` attempt ${attempt}`) : "");

function chips(shown, total) {
  const more = total - shown.length;
  return element("span", "ranks", ...shown, more > 0 ? muted(`and ${more} more`) : "");
}

const rankList = (ranks, tone) =>
  chips(ranks.slice(0, MAX_LISTED_RANKS).map((rank) => chip(rank, tone)), ranks.length);

function meter(share, tone, label) {
  const fill = element("span", `fill ${tone}`);
  fill.style.width = `${Math.min(100, 100 * share)}%`;
  return element("span", "meter", element("span", "track", fill), label);
}

// A column is its heading, a function from a row to its cell, and perhaps a class.
function table(id, rows, whenEmpty, columns) {
  const head = element("tr", "", ...columns.map(([title, , type = ""]) => element("th", type, title)));
  const body = rows.map((row) =>
    element("tr", "", ...columns.map(([, cell, type = ""]) => element("td", type, cell(row)))));
  const next = rows.length ? element("table", "", head, ...body) : muted(whenEmpty);
  const place = find(`#${id} > div`);
  if (!next.isEqualNode(place.firstChild)) place.replaceChildren(next); // keeps a selection
}

// Sets each worker's rates, from the earliest sample that knew it.
function addRates(workers) {
  const now = performance.now();
  const key = (worker) => `${worker.address} ${worker.name}`;
  for (const worker of workers) {
    const first = samples.find((sample) => sample.workers.has(key(worker)));
    const rate = (total) => first
      ? (1000 * Math.max(0, worker[total] - first.workers.get(key(worker))[total])) / (now - first.now)
      : 0;
    worker.bytesRate = rate("bytes");
    worker.callsRate = rate("calls");
  }
  samples.push({ now, workers: new Map(workers.map((worker) => [key(worker), worker])) });
  if (samples.length > RATE_SAMPLES) samples.shift();
}

function drawFigure(id, value, note) {
  find(`#${id} b`).textContent = value;
  find(`#${id} p`).textContent = note;
}

function drawChart(id, value, format) {
  const values = charts[id];
  find(`#${id} b`).textContent = samples.length > 1 ? `${format(value)}/s` : "–";
  if (samples.length < 2) return;
  if (values.push(value) > CHART_POINTS) values.shift();
  const top = Math.max(...values, 1);
  const step = CHART_WIDTH / Math.max(1, values.length - 1);
  const height = (each) => CHART_HEIGHT * (1 - each / top);
  const line = values.map((each, index) => `${index * step},${height(each)}`).join(" ");
  const floor = `${(values.length - 1) * step},${CHART_HEIGHT} 0,${CHART_HEIGHT}`;
  find(`#${id} polyline`).setAttribute("points", line);
  find(`#${id} polygon`).setAttribute("points", `${line} ${floor}`);
}

function drawVerdict(text, tone) {
  find("#verdict").className = `badge ${tone}`;
  find("#verdict").textContent = text;
}

function drawSummary({ workers, jobs, waits, stragglers, lostWorkers }) {
  const inState = (list, ...states) => list.filter((each) => states.includes(each.state)).length;
  const running = inState(jobs, "running", "degraded");
  const stalled = new Set(waits.map((wait) => wait.job)).size;
  const degraded = inState(jobs, "degraded");
  drawFigure("live-workers", inState(workers, "live"), `${lostWorkers} lost since the start`);
  drawFigure("running-jobs", running, plural(sum(workers.map((worker) => worker.ranks)), "rank"));
  drawChart("throughput", sum(workers.map((worker) => worker.bytesRate)), bytes);
  drawChart("calls", sum(workers.map((worker) => worker.callsRate)), count);
  if (degraded) drawVerdict(`${plural(degraded, "job")} with failed ranks`, "bad");
  else if (stalled) drawVerdict(`${plural(stalled, "job")} stalled`, "warn");
  else if (stragglers.length) drawVerdict(plural(stragglers.length, "straggler"), "warn");
  else drawVerdict(running ? "Healthy" : "Idle", running ? "good" : "");
}

function drawJobs({ jobs, waits, stragglers }) {
  const isLate = (job, { rank }) =>
    stragglers.some((each) => each.job === job.name && each.rank === rank) ||
    waits.some((wait) => wait.job === job.name && wait.awaited.includes(rank));
  const rankChip = (job, rank) => {
    const late = rank.state === "running" && isLate(job, rank);
    const node = chip(rank.rank, late ? "warn" : TONES[rank.state] ?? "");
    node.title = `${rank.state} on ${rank.worker}`;
    return node;
  };
  const isStalled = (job) => job.state === "running" && waits.some((wait) => wait.job === job.name);
  table("jobs", jobs, "No job has run yet.", [
    ["Job", (job) => jobName(job.name, job.attempt)],
    ["State", (job) => badge(isStalled(job) ? "stalled" : job.state)],
    ["Ranks", (job) => chips(job.ranks.map((rank) => rankChip(job, rank)), job.size)],
    ["Groups", (job) => job.groups, "number"],
  ]);
}

function drawWorkers({ workers }) {
  const memory = (worker) =>
    element("div", "", ...Object.entries(worker.memoryBytes).map(([device, used]) => {
      const limit = worker.memoryLimitBytes[device] ?? used;
      const tone = used > 0.9 * limit ? "bad" : "";
      return meter(used / limit, tone, muted(`${bytes(used)} of ${bytes(limit)}, ${device}`));
    }));
  const errors = (worker) =>
    Object.entries(worker.errors)
      .filter(([, total]) => total > 0)
      .map(([kind, total]) => `${total} ${kind.replace("_", " ")}`)
      .join(", ") || muted("none");
  table("workers", workers, "No worker is registered.", [
    ["Worker", (worker) => name(worker.name)],
    ["State", (worker) => badge(worker.state)],
    ["Address", (worker) => element("code", "", worker.address)],
    ["Memory", memory],
    ["Ranks", (worker) => worker.ranks, "number"],
    ["Throughput", (worker) => `${bytes(worker.bytesRate)}/s`, "number"],
    ["Calls", (worker) => `${count(worker.callsRate)}/s`, "number"],
    ["Failed calls", errors, "number"],
  ]);
}

function drawTrouble({ waits, stragglers, failures }) {
  table("waits", waits, "No call has waited for more than a second.", [
    ["Job", (wait) => name(wait.job)],
    ["Group", (wait) => wait.group],
    ["These ranks", (wait) => rankList(wait.ranks, "")],
    ["wait for", (wait) => rankList(wait.awaited, "warn")],
    ["in", (wait) => element("code", "", wait.call)],
    ["So far", (wait) => duration(wait.millis), "number"],
  ]);
  table("stragglers", stragglers, "No rank is holding up its job.", [
    ["Job", (each) => name(each.job)],
    ["Rank", (each) => chip(each.rank, "warn")],
    ["Worker", (each) => each.worker],
    ["Holds up the job", (each) =>
      meter(each.share, "warn", `${Math.round(100 * each.share)}% of recent time`)],
    ["Others' waiting, in all", (each) => duration(each.awaitedMillis), "number"],
  ]);
  table("failures", failures, "No rank of a recent job has failed.", [
    ["Job", (failure) => jobName(failure.job, failure.attempt)],
    ["Ranks", (failure) => rankList(failure.ranks, "bad")],
    ["Reason", (failure) => failure.reason],
  ]);
}

async function refresh() {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const response = await fetch("status.json", {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(PATIENCE_MILLIS),
  });
  const locked = response.status === 401;
  find("#login").hidden = !locked;
  find("#refused").hidden = !token;
  if (locked) {
    find("#cluster").hidden = true;
    drawVerdict("Locked", "");
    return;
  }
  if (!response.ok) throw new Error(`the coordinator answered ${response.status}`);
  const status = await response.json();
  addRates(status.workers);
  find("#version").textContent = status.version;
  [drawSummary, drawTrouble, drawJobs, drawWorkers].forEach((draw) => draw(status));
  find("#cluster").hidden = false;
  find("#cluster").className = "";
}

find("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN_KEY, find("#token").value.trim());
  find("#token").value = "";
});

// The key leaves the address bar, where it would be seen and bookmarked.
function takeKeyFromLink() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return;
  sessionStorage.setItem(TOKEN_KEY, key);
  history.replaceState(null, "", location.pathname);
}

takeKeyFromLink();
addEventListener("hashchange", takeKeyFromLink);

for (;;) {
  await refresh().catch((error) => {
    console.warn(error);
    drawVerdict("The coordinator does not answer", "bad");
    find("#cluster").className = "stale";
  });
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLIS));
}
