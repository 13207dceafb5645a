// Polls the coordinator and draws what it says.

import { element, find, muted, show, table } from "./dom.js";

const POLL_MILLIS = 1000;
const PATIENCE_MILLIS = 5000;
const RESTART_NOTICE_MILLIS = 5 * 60 * 1000;
const RATE_SAMPLES = 6; // workers report once a second, so neighbouring samples make a jumpy rate
const CHART_POINTS = 60;
const CHART_WIDTH = 60; // as in the charts' viewBox
const CHART_HEIGHT = 20;
const FIRST_FAILURES = 4;
const TOKEN_KEY = "tutti-token";
const TONES = {
  live: "good", running: "good", mended: "good",
  draining: "warn", degraded: "warn", stalled: "warn", cancelled: "warn", disconnected: "warn",
  lost: "bad", failed: "bad",
};

const samples = [];
const charts = { throughput: [], calls: [] };
let last; // the latest status, and when it came
let silent = false;
let restarted = false;
let allFailures = false;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step && unit < units.length - 1; unit++) value /= step;
  return value.toFixed(value < 100 && value % 1 !== 0 ? 1 : 0) + units[unit];
}

const bytes = (value) => scaled(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
const count = (value) => scaled(value, 1000, ["", "k", "M", "G"]);
const duration = (millis) => scaled(Math.max(0, Math.round(millis / 1000)), 60, [" s", " min", " h"]);
const perSecond = (value, format) => (value === undefined ? "–" : `${format(value)}/s`);
const date = (millis) =>
  millis ? new Date(millis).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" }) : "–";

const name = (text) => element("span", "name", text);
const badge = (text, tone = TONES[text] ?? "") => element("span", `badge ${tone}`, text);
const chip = (rank, tone) => element("span", `rank ${tone}`, rank);
const run = (job) =>
  element("span", "", name(job.name), " ", muted(job.id + (job.attempt ? `, attempt ${job.attempt}` : "")));
const more = ({ shown, total }) => (total > shown.length ? muted(` and ${total - shown.length} more`) : "");
const chips = (ranks, draw) => element("span", "ranks", ...ranks.shown.map(draw), more(ranks));
const whole = (rows) => ({ shown: rows, total: rows.length });
const lines = (...rows) => element("div", "", ...rows.map((row) => element("div", "", row)));

function meter(share, tone, label) {
  const fill = element("span", `fill ${tone}`);
  fill.style.width = `${Math.min(100, 100 * share)}%`;
  return element("span", "meter", element("span", "track", fill), label);
}

// Sets each worker's rates, from the earliest sample that had its current totals.
function addRates(workers) {
  const now = performance.now();
  const key = (worker) => `${worker.address} ${worker.name}`;
  const current = workers.filter((worker) => worker.calls !== undefined);
  for (const worker of current) {
    const first = samples.find((sample) => sample.workers.has(key(worker)));
    if (first) {
      const rate = (total) =>
        (1000 * Math.max(0, worker[total] - first.workers.get(key(worker))[total])) / (now - first.now);
      worker.bytesRate = rate("bytes");
      worker.callsRate = rate("calls");
    }
  }
  samples.push({ now, workers: new Map(current.map((worker) => [key(worker), worker])) });
  if (samples.length > RATE_SAMPLES) samples.shift();
}

function drawFigure(id, value, note) {
  find(`#${id} b`).textContent = value;
  find(`#${id} p`).textContent = note;
}

// Takes each worker's rate. While none is known, there is no figure.
function drawChart(id, rates, format) {
  const known = rates.filter((rate) => rate !== undefined);
  const values = charts[id];
  find(`#${id} b`).textContent = perSecond(known.length ? sum(known) : undefined, format);
  if (!known.length) return;
  if (values.push(sum(known)) > CHART_POINTS) values.shift();
  const top = Math.max(...values, 1);
  const step = CHART_WIDTH / Math.max(1, values.length - 1);
  const height = (each) => CHART_HEIGHT * (1 - each / top);
  const line = values.map((each, index) => `${index * step},${height(each)}`).join(" ");
  const floor = `${(values.length - 1) * step},${CHART_HEIGHT} 0,${CHART_HEIGHT}`;
  find(`#${id} polyline`).setAttribute("points", line);
  find(`#${id} polygon`).setAttribute("points", `${line} ${floor}`);
}

const drawVerdict = (...badges) => show(find("#verdict"), ...badges);

function drawSummary({ workers, lostWorkers, counts }) {
  const inState = (state) => workers.filter((worker) => worker.state === state).length;
  drawFigure("live-workers", inState("live"), `${lostWorkers.length} lost, ${inState("draining")} draining`);
  drawFigure("running-jobs", counts.running, inState("disconnected")
    ? "ranks not yet known"
    : plural(sum(workers.map((worker) => worker.ranks)), "rank"));
  drawChart("throughput", workers.map((worker) => worker.bytesRate), bytes);
  drawChart("calls", workers.map((worker) => worker.callsRate), count);
  const warnings = [
    [lostWorkers.length, "worker", " lost", "bad"],
    [inState("disconnected"), "worker", " out of touch", "warn"],
    [counts.failed, "job", " failed", "bad"],
    [counts.degraded, "job", " with failed ranks", "bad"],
    [counts.stalled, "job", " stalled", "warn"],
    [counts.stragglers, "straggler", "", "warn"],
  ].filter(([number]) => number > 0)
    .map(([number, noun, what, tone]) => badge(plural(number, noun) + what, tone));
  if (!workers.length) warnings.push(badge("No workers", "warn"));
  drawVerdict(...(warnings.length ? warnings : [counts.running ? badge("Healthy", "good") : badge("Idle")]));
}

function drawFailures({ failures }) {
  const folded = !allFailures && failures.total > FIRST_FAILURES;
  table("failures", folded ? whole(failures.shown.slice(0, FIRST_FAILURES)) : failures,
    (failure) => [failure.job.id, failure.cause], "Nothing has failed.", [
      ["Job", (failure) => run(failure.job), "subject"],
      ["Outcome", (failure) => badge(failure.outcome)],
      ["When", (failure) => date(failure.time), "whole"],
      ["Cause", (failure) => failure.cause, "prose"],
    ]);
  const button = find("#failures button");
  button.hidden = failures.total <= FIRST_FAILURES;
  button.textContent = folded ? `Show ${failures.total - FIRST_FAILURES} more` : "Show fewer";
}

function drawWaits({ waits, suspects }) {
  table("waits", waits, (wait) => [wait.job.id, wait.group, wait.call],
    "No call has waited for more than a second.", [
      ["Job", (wait) => run(wait.job), "subject"],
      ["Group", (wait) => wait.group || "–", "prose"],
      ["These ranks", (wait) => chips(wait.ranks, (rank) => chip(rank, ""))],
      ["wait for", (wait) => chips(wait.awaited, (rank) => chip(rank, "warn"))],
      ["in", (wait) => element("code", "", wait.call)],
      ["So far", (wait) => duration(wait.millis), "number"],
    ]);
  table("suspects", suspects, (each) => [each.job.id, each.rank], "No rank is holding up its job.", [
    ["Job", (each) => run(each.job), "subject"],
    ["Rank", (each) => chip(each.rank, each.past ? "" : "warn")],
    ["Finding", (each) => each.finding],
    ["Process", (each) => `${each.pid} on ${each.host}`, "prose"],
    ["Worker", (each) => each.worker, "prose"],
  ]);
}

function drawJobs({ jobs }) {
  const rankChip = (rank) => {
    const tone = rank.late && rank.state === "running" ? "warn" : TONES[rank.state] ?? "";
    const node = chip(rank.rank, `${tone} ${rank.life ? "replaced" : ""}`);
    node.title = `${rank.state}: process ${rank.pid} on ${rank.host}, worker ${rank.worker}`
      + (rank.life ? `, replaced ${plural(rank.life, "time")}` : "");
    return node;
  };
  table("jobs", jobs, (job) => job.job.id, "No job has run yet.", [
    ["Job", (job) => run(job.job), "subject"],
    ["State", (job) => badge(job.state)],
    ["Ranks", (job) => chips(job.ranks, rankChip)],
    ["Started", (job) => lines(date(job.startTime),
      ...(job.startTime && job.endTime ? [muted(`ran for ${duration(job.endTime - job.startTime)}`)] : [])), "whole"],
    ["User", (job) => job.user],
    ["Hosts", (job) => element("span", "", job.hosts.shown.join(", "), more(job.hosts)), "prose"],
    ["Memory", (job) => (job.endTime ? "–" : bytes(job.memoryBytes)), "number"],
  ]);
}

function drawWorkers({ workers, lostWorkers }) {
  const memory = (worker) => lines(
    ...Object.entries(worker.memoryBytes).map(([device, used]) => {
      const limit = worker.memoryLimitBytes[device] ?? used;
      return meter(used / limit, used > 0.9 * limit ? "bad" : "", muted(`${bytes(used)} of ${bytes(limit)}, ${device}`));
    }),
    ...worker.jobs.shown.map((held) => element("span", "prose", held.job, muted(` ${bytes(held.bytes)}`))),
    more(worker.jobs));
  const errors = (worker) =>
    Object.entries(worker.errors ?? {})
      .filter(([, total]) => total > 0)
      .map(([kind, total]) => `${total} ${kind.replace("_", " ")}`)
      .join(", ") || muted(worker.calls === undefined ? "–" : "none");
  const rows = [...lostWorkers.map((lost) => ({ ...lost, state: "lost" })), ...workers];
  table("workers", whole(rows), (worker) => worker.name, "No worker is registered.", [
    ["Worker", (worker) => name(worker.name), "subject"],
    ["State", (worker) =>
      lines(badge(worker.state), ...(worker.cause ? [muted(`${date(worker.time)}: it ${worker.cause}`)] : []))],
    ["Address", (worker) => element("code", "", worker.address), "whole"],
    ["Memory", (worker) => (worker.calls === undefined ? "–" : memory(worker))],
    ["Ranks", (worker) => (worker.calls === undefined ? "–" : worker.ranks), "number"],
    ["Throughput", (worker) => perSecond(worker.bytesRate, bytes), "number"],
    ["Calls", (worker) => perSecond(worker.callsRate, count), "number"],
    ["Failed calls", errors, "number"],
  ]);
}

function drawNotice() {
  const age = last ? performance.now() - last.at : 0;
  const uptime = last ? last.status.time - last.status.startTime + age : 0;
  const notice = find("#notice");
  notice.hidden = !last || !(silent || (restarted && uptime < RESTART_NOTICE_MILLIS));
  notice.className = silent ? "bad" : "warn";
  notice.textContent = silent
    ? `The coordinator has not answered for ${duration(age)}. What follows is from ${date(last?.status.time)}.`
    : `The coordinator restarted ${duration(uptime)} ago.`;
}

function draw(status) {
  restarted ||= last !== undefined && last.status.startTime !== status.startTime;
  // After a silence the first totals may be old ones, and the next would look like a burst.
  if (silent || last?.status.startTime !== status.startTime) samples.length = 0;
  if (!silent) addRates(status.workers);
  last = { status, at: performance.now() };
  silent = false;
  find("#version").textContent = status.version;
  [drawSummary, drawFailures, drawWaits, drawJobs, drawWorkers].forEach((part) => part(status));
  find("#cluster").hidden = false;
  find("#cluster").className = "";
}

function drawSilence() {
  silent = true;
  drawVerdict(badge("The coordinator does not answer", "bad"));
  Object.keys(charts).forEach((id) => drawChart(id, [], count));
  find("#cluster").className = "stale";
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
    last = undefined;
    find("#cluster").hidden = true;
    drawVerdict(badge("Locked"));
  } else if (response.ok) {
    draw(await response.json());
  } else {
    throw new Error(`the coordinator answered ${response.status}`);
  }
}

find("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN_KEY, find("#token").value.trim());
  find("#token").value = "";
});

find("#failures button").addEventListener("click", () => {
  allFailures = !allFailures;
  drawFailures(last.status);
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
setInterval(drawNotice, POLL_MILLIS);
for (;;) {
  await refresh().catch((error) => {
    console.warn(error);
    drawSilence();
  });
  drawNotice();
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLIS));
}
