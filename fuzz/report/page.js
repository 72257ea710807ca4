"use strict";

// Every fact goes into the page as a text node or an attribute, never as markup.
const facts = JSON.parse(document.getElementById("facts").textContent);
const $ = (selector) => document.querySelector(selector);
const number = (x) => Math.round(x).toLocaleString("en-US");
const tuple = (items) => `(${items.join(", ")})`;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child !== null));
  return node;
}
const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function link(address) {
  return /^https?:\/\//i.test(address) ? html("a", {href: address}, address) : address;
}

function duration(seconds) {
  if (seconds < 120) return `${number(seconds)} s`;
  return seconds < 7200 ? `${+(seconds / 60).toFixed(1)} min` : `${+(seconds / 3600).toFixed(1)} h`;
}

function fillTable(table, headings, rows) {
  table.append(html("tr", {}, ...headings.map((text) => html("th", {}, text))),
               ...rows.map((row) => html("tr", {}, ...row.map((cell) => html("td", {}, cell)))));
}

// ---- Layouts

const MOST_PLANES = 6;
const MOST_IN_A_ROW = 6;

const range = (count) => Array.from({length: count}, (_, i) => i);
const address = (layout, index) =>
  index.reduce((sum, i, dim) => sum + i * layout.strides[dim], layout.offset);

// The first indices of a tensor with these sizes.
function indices(sizes, most) {
  return sizes.reduce((prefixes, size) => prefixes.flatMap(
    (prefix) => range(Math.min(size, most)).map((i) => [...prefix, i])).slice(0, most), [[]]);
}

// Each element shows its place in the storage, and is marked if `other` has it elsewhere.
function drawLayout(layout, other) {
  const {sizes} = layout;
  const last = Math.max(1, address(layout, sizes.map((size) => size - 1)));
  const inner = sizes.slice(-2).map((size) => Math.min(size, MOST_IN_A_ROW));
  const planes = indices(sizes.slice(0, -2), MOST_PLANES).map((outer) => html(
    "div", {class: "plane", style: `grid-template-columns: repeat(${inner.at(-1) || 1}, auto)`},
    ...indices(inner, MOST_IN_A_ROW ** 2).map((within) => {
      const index = [...outer, ...within];
      const place = address(layout, index);
      const differs = other?.sizes.length === sizes.length && address(other, index) !== place;
      return html("span", {class: differs ? "differs" : "", style: `--level: ${place / last}`,
                           title: `[${index.join(", ")}]`}, place);
    })));
  return html("figure", {},
    html("figcaption", {}, html("b", {}, layout.name), ` ${layout.class}`, html("br", {}),
         `sizes ${tuple(sizes)}, strides ${tuple(layout.strides)}`,
         layout.offset ? `, offset ${layout.offset}` : null),
    html("div", {class: "planes"}, ...planes));
}

function layoutsPart(heading, figures) {
  return figures.length
    ? [html("h3", {}, heading), html("div", {class: "layouts"}, ...figures)] : [];
}

// ---- Findings

const place = (at) => at && `${at.file}:${at.line}, in ${at.function}`;
const wasFixedEarlier = (f) => f.status === "fixed" && f.since.round < facts.round;

function history(f) {
  const since = `round ${f.since.round}, on PyTorch ${f.since.torch}`;
  if (f.status === "new") return `Found in ${since}`;
  if (f.status === "regressed") return `It had been fixed, and fails again in ${since}`;
  if (f.status === "fixed") return `It passes since ${since}`;
  return `Open since ${since}. ${f.tested ? "It still fails." : "It was not tested this time."}`;
}

function sourcePart(heading, path, source) {
  if (!source) return [];
  const copy = html("button", {type: "button"}, "Copy");
  copy.onclick = () => navigator.clipboard.writeText(source).then(() => copy.textContent = "Copied");
  return [html("h3", {}, `${heading}: ${path}`, copy), html("pre", {}, source)];
}

const origin = (x) => x && `${x.file}:${x.line}${x.module ? `, in module ${x.module}` : ""}`;

const REACHES = {
  eager: "Plain eager code", default: "The public API under default torch.compile",
  option: "Code that sets an option of torch.compile", other_backend: "Users of another backend or tracer",
  internal: "No ordinary code was shown to",
};

function findingBody(f) {
  const witness = f.witness === f.repro ? "The repro itself" : f.witness ? null : "None was found";
  const rows = [
    ["History", history(f)], ["Retest", f.remark], ["Note", f.note], ["Link", f.link && link(f.link)],
    ["eager", f.expected], [f.pipeline, f.actual], ["Fails when", f.condition],
    ["Priority", `${f.priority}: ${f.priority_reason}`],
    ["Who gets hurt", REACHES[f.reach]], ["At fault", f.eager_at_fault && "Eager"], ["Layout", f.law_note],
    ["Called at", origin(f.source)], ["In the kernel", f.kernel], ["First seen in step", f.step],
    ["Avoided if you", f.workaround],
    ["Triggers", f.triggers.length > 1 ? f.triggers.map((x) => x.id).join(", ") : null],
    ["Stage", f.stage], ["Rule", place(f.rule)], ["Raised at", place(f.raised_at)],
    ["Gone without", f.pass],
    ["Options", Object.entries(f.options).map(([name, value]) => `${name}=${value}`).join(", ")],
    ["On a GPU", f.simulated && `Not confirmed. ${f.cuda_repro ? `Run ${f.cuda_repro} there.` : ""}`],
    ["First backend", f.first_backend], ["Witness", witness],
    ["Flaky", f.flaky && `It failed ${f.flaky.failures} times in ${f.flaky.tries}`],
    ["Hits", `${number(f.hits)}, on ${f.device}`], ["Bug report", f.issue],
  ].filter(([, value]) => value);
  return html("div", {},
    html("dl", {}, ...rows.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])),
    ...layoutsPart("The result: each element's place in memory",
                   f.results.map((layout, i) => drawLayout(layout, f.results[1 - i]))),
    ...layoutsPart("Inputs", f.inputs.slice(0, 3).map((layout) => drawLayout(layout))),
    ...sourcePart("Repro", f.repro, f.repro_source),
    ...sourcePart("Witness", f.witness, f.witness_source));
}

// Its body is made when it is first opened, which keeps thousands of findings quick.
function findingRow(f) {
  const status = wasFixedEarlier(f) ? "fixed earlier" : f.status;
  const row = html("details", {class: "finding", id: `finding-${f.id}`}, html("summary", {},
    html("span", {class: `status ${wasFixedEarlier(f) ? "known" : f.status}`}, status),
    html("span", {}, [f.priority === "high" && "high priority", f.severity, f.reach, f.flaky && "flaky"].filter(Boolean).join(", ")),
    html("code", {}, f.id), html("span", {}, f.title)));
  row.addEventListener("toggle", () => row.append(findingBody(f)), {once: true});
  const words = [f.id, f.title, f.op, f.expected, f.actual, f.condition, f.stage, place(f.rule),
                 origin(f.source), f.note, f.link, f.law_note].join(" ").toLowerCase();
  return {f, row, status, words};
}

// A long list leads with what has high priority. Wrong strides fold by law, and the rest as one.
function folded(rows) {
  const MOST_UNFOLDED = 20;
  const folds = [];
  const fold = (heading, members, ...more) => members.length && folds.push({members,
    node: html("details", {class: "fold"}, html("summary", {}, html("b", {}, number(members.length)), ` ${heading}`),
               ...more, ...members.map((x) => x.row))});
  if (rows.length <= MOST_UNFOLDED) return {leading: rows, folds};
  const rest = new Set(rows.filter((x) => x.f.priority !== "high"));
  for (const group of facts.groups) {
    const ids = new Set(group.ids);
    fold(`wrong strides. ${group.title}`, [...rest].filter((x) => ids.has(x.f.id) && rest.delete(x)),
         html("p", {}, "One bug report for all: ", html("code", {}, group.path)));
  }
  fold("more, which are fixed or of low priority", [...rest]);
  return {leading: rows.filter((x) => x.f.priority === "high"), folds};
}

function showFindings() {
  const rows = facts.findings.map(findingRow);
  const {leading, folds} = folded(rows);
  const menus = ["severity", "pipeline", "kind"];
  let standing = "";
  const buttons = ["new", "regressed", "fixed", "known"].map((status) => {
    const count = rows.filter((x) => x.status === status).length;
    const button = html("button", {type: "button", class: count ? status : "known", value: status},
                        html("b", {}, number(count)), status);
    button.onclick = () => {
      standing = standing === status ? "" : status;
      filter();
    };
    return button;
  });
  function filter() {
    const wanted = $("#search").value.toLowerCase().split(/\s+/);
    for (const {f, row, status, words} of rows) {
      row.hidden = !(wanted.every((word) => words.includes(word)) &&
                     ["", status].includes(standing) &&
                     menus.every((name) => ["", f[name]].includes($(`#${name}`).value)));
    }
    const isNarrowed = rows.some((x) => x.row.hidden);
    for (const {members, node} of folds) {
      node.hidden = members.every((x) => x.row.hidden);
      node.open = isNarrowed;
    }
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === standing);
    $("#shown").value = `${number(rows.filter((x) => !x.row.hidden).length)} of ${number(rows.length)}`;
  }
  for (const name of menus) {
    const values = new Set(facts.findings.map((f) => f[name]));
    $(`#${name}`).append(...[...values].map((value) => html("option", {}, value)));
  }
  $("#standings").append(...buttons);
  $("#list").append(...leading.map((x) => x.row), ...folds.map((x) => x.node));
  $("#findings .filters").oninput = filter;
  filter();

  const openLinked = () => {
    const linked = rows.find((x) => `#${x.row.id}` === location.hash)?.row;
    if (!linked) return;
    Object.assign(linked.closest(".fold") ?? {}, {open: true, hidden: false});
    Object.assign(linked, {open: true, hidden: false}).scrollIntoView();
  };
  addEventListener("hashchange", openLinked);
  openLinked();
}

function showMetAgain() {
  const listed = new Set(facts.findings.map((f) => f.id));
  const known = facts.counts.known.filter((x) => !listed.has(x.id));
  $("#met-again").hidden = !known.length;
  $("#met-again summary").append(`${known.length} more from the file of known findings were met`);
  fillTable($("#met-again table"), ["Finding", "Hits", "Note", "Link"],
            known.map((x) => [x.id, number(x.hits), x.note, x.link && link(x.link)]));
}

function showNotCompared() {
  const entries = [...facts.counts.not_compared].sort((x, y) => y.count - x.count);
  const folded = (x) => html("details", {}, html("summary", {}, x.kind ?? x.meaning),
                             html("pre", {}, `${x.message}\n\n${x.example}`.trim()));
  const apart = {declined: "Operator", pytorchs_own: "Cause"};
  for (const [reason, heading] of Object.entries(apart)) {
    const own = entries.filter((x) => x.reason === reason);
    $(`#${reason}`).hidden = !own.length;
    fillTable($(`#${reason} table`), ["Pipeline", "Count", heading],
              own.map((x) => [x.pipeline, number(x.count), folded(x)]));
  }
  fillTable($("#not-compared table"), ["Pipeline", "Count", "Reason", "Why"],
            entries.filter((x) => !(x.reason in apart))
                .map((x) => [x.pipeline, number(x.count), x.reason, folded(x)]));
}

function showCode() {
  const code = facts.counts.code;
  if (!code) return;
  $("#code").hidden = false;
  const folded = (names, what) =>
    html("details", {}, html("summary", {}, `${number(names.length)} ${what}`),
         html("pre", {}, names.join("\n")));
  $("#patterns").append(folded(code.patterns_applied, "patterns were applied"),
                        folded(code.patterns_not_applied, "were never applied"),
                        folded(code.kernel_shapes, "shapes of kernel were generated"));
  const files = Object.entries(code.files).sort(([, x], [, y]) => y.lines - x.lines);
  const entered = files.filter(([, x]) => x.reached);
  $("#patterns").append(folded(files.filter(([, x]) => !x.reached).map(([path]) => path),
                               "files were never entered"));
  fillTable($("#code table"), ["File", "Lines", "Reached", "Branches taken", "Never called"],
    entered.map(([path, x]) => [path, number(x.lines), `${Math.floor(100 * x.reached / x.lines)}%`,
                                number(x.branches), folded(x.never_called, "functions")]));
}

// ---- Over time

// 1, 2 or 5 times a power of ten, of which at most five reach `most`.
function tickStep(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 5) / 5));
  return [1, 2, 5, 10].map((x) => x * power).find((step) => 5 * step >= most);
}

function chart(series) {
  const points = [{cpu_seconds: 0, causes: 0, cells: 0, pairs: 0}, ...facts.timeline];
  const end = points.at(-1);
  const [left, right, top, bottom] = [56, 540, 10, 190];
  const most = Math.max(1, ...Object.keys(series).map((key) => end[key]));
  const step = tickStep(most);
  const ticks = Math.ceil(most / step);
  const unit = end.cpu_seconds < 300 ? 1 : end.cpu_seconds < 18000 ? 60 : 3600;
  const timeStep = tickStep(end.cpu_seconds / unit);
  const x = (seconds) => left + (right - left) * seconds / Math.max(1, end.cpu_seconds);
  const y = (count) => bottom - (bottom - top) * count / (ticks * step);
  return html("figure", {},
    html("figcaption", {}, ...Object.entries(series).map(([key, words], i) =>
      html("span", {class: `series-${i}`}, `${i ? " and " : ""}${number(end[key])} ${words}`))),
    svg("svg", {viewBox: "0 0 560 230", role: "img", "aria-label": Object.values(series).join(", ")},
      ...range(ticks + 1).flatMap((i) => [
        svg("line", {x1: left, x2: right, y1: y(i * step), y2: y(i * step)}),
        svg("text", {x: left - 6, y: y(i * step) + 4, "text-anchor": "end"}, number(i * step))]),
      ...range(Math.floor(end.cpu_seconds / unit / timeStep) + 1).map((i) =>
        svg("text", {x: x(i * timeStep * unit), y: bottom + 16, "text-anchor": "middle"},
            number(i * timeStep))),
      svg("text", {x: (left + right) / 2, y: bottom + 34, "text-anchor": "middle"},
          `CPU ${{1: "seconds", 60: "minutes", 3600: "hours"}[unit]}, over all runs`),
      ...Object.keys(series).map((key, i) => svg("polyline", {
        class: `series-${i}`, points: points.map((p) => `${x(p.cpu_seconds)},${y(p[key])}`).join(" "),
      }))));
}

// ---- Error by layer

const percent = (share) => `${+(100 * share).toPrecision(2)}%`;

// A dot for each kernel, in the order in which they run, on a scale of powers of ten.
function kernelChart(kernels, phase) {
  const [left, right, top, bottom] = [56, 1080, 10, 170];
  const LEAST = -3;
  const power = (kernel) => Math.min(9, Math.max(LEAST, Math.log10(kernel.error || 10 ** LEAST)));
  const most = Math.ceil(Math.max(1, ...kernels.map(power)));
  const x = (i) => left + (right - left) * (i + 0.5) / kernels.length;
  const y = (exponent) => bottom - (bottom - top) * (exponent - LEAST) / (most - LEAST);
  const layerOf = (kernel) => kernel.source?.module?.match(/^.*?\d+\b/)?.[0];
  const layers = kernels.map((kernel, i) => [layerOf(kernel), i])
    .filter(([name], i, all) => name && all.findIndex(([other]) => other === name) === i);
  const everyNth = Math.ceil(layers.length / 8);
  return html("figure", {},
    html("figcaption", {}, `The ${phase}: each kernel's own error, in rounding errors`),
    svg("svg", {viewBox: "0 0 1100 200", role: "img", "aria-label": `Errors in the ${phase}`},
      ...range(most - LEAST + 1).map((i) => i + LEAST).flatMap((exponent) => [
        svg("line", {x1: left, x2: right, y1: y(exponent), y2: y(exponent)}),
        svg("text", {x: left - 6, y: y(exponent) + 4, "text-anchor": "end"},
            exponent === LEAST ? "0" : exponent > 3 ? `1e${exponent}` : +(10 ** exponent).toPrecision(1))]),
      ...layers.filter((_, i) => i % everyNth === 0).map(([name, i]) =>
        svg("text", {x: x(i), y: bottom + 20}, name.split(".").slice(-2).join("."))),
      ...kernels.map((kernel, i) => svg("circle", {
        class: kernel.verdict, cx: x(i), cy: y(power(kernel)), r: kernel.verdict === "wrong" ? 6 : 3,
      }, svg("title", {}, [kernel.name, origin(kernel.source), kernel.verdict.replace("_", " "),
                           `${+kernel.error.toPrecision(2)} rounding errors`].filter(Boolean).join("\n"))))));
}

function showKernels() {
  const {checked, kernels} = facts.counts;
  $("#kernels").hidden = !checked.length;
  for (const x of checked) {
    const own = kernels.filter((kernel) => kernel.function === x.name);
    const words = [
      `Checked ${number(x.checked_steps)} of ${number(x.steps)} steps` +
        (x.kernels ? `, ${number(x.checked_kernels)} of ${number(x.kernels)} kernels.` : "."),
      x.eager_error !== null && `From float64, eager's results are ${percent(x.eager_error)} off, ` +
        `and the compiled ones ${percent(x.compiled_error)}.`,
      x.smallest_caught && `An error of ${percent(x.smallest_caught)} would have been caught in nine results of ten.`,
      own.length && "Red is wrong, and hollow was not compared.",
    ];
    $("#kernels").append(html("h3", {}, x.name), html("p", {}, words.filter(Boolean).join(" ")));
    for (const phase of ["forward", "backward"]) {
      const some = own.filter((kernel) => kernel.phase === phase);
      if (some.length) $("#kernels").append(kernelChart(some, phase));
    }
  }
}

// ---- Operators and layouts

// The classes of the inputs that are still awkward after minimising.
function guiltyLayouts(f) {
  const awkward = f.inputs.map((x) => x.class).filter((name) => name !== "contiguous");
  return awkward.length ? awkward : ["contiguous"];
}

function showReach() {
  const open = facts.findings.filter((f) => f.status !== "fixed");
  const all = Object.values(facts.reach).flat();
  const most = Math.max(2, ...all);
  const rows = Object.entries(facts.reach).map(([op, counts]) => {
    const found = open.filter((f) => f.op === op);
    const name = op.replace(/^aten\.|\.default$/g, "");
    const cells = counts.map((count, i) => html("span", {
      class: count ? "cell" : "cell never", style: `--level: ${Math.log(count || 1) / Math.log(most)}`,
      title: `${op}, ${facts.layouts[i]}: ${count ? `${number(count)} checks` : "never reached"}`,
    }, found.some((f) => guiltyLayouts(f).includes(facts.layouts[i])) ? "✕" : null));
    const label = found.length ? html("a", {href: `#finding-${found[0].id}`, title: op}, name)
                               : html("span", {title: op}, name);
    return {name, node: html("div", {class: "heat-row"}, label, ...cells),
            is: {all: true, found: found.length > 0, gaps: counts.includes(0),
                 unreached: !counts.some(Boolean)}};
  });
  const heading = () => html("div", {class: "heat-row heat-head"}, html("i", {}),
                             ...facts.layouts.map((name) => html("span", {}, name)));
  function filter() {
    const wanted = $("#operator").value.trim().toLowerCase();
    const columns = getComputedStyle($("#heat")).gridTemplateColumns.split(" ").length;
    const shown = rows.filter((x) => x.is[$("#rows").value] && x.name.toLowerCase().includes(wanted));
    $("#heat").replaceChildren(...range(Math.min(columns, shown.length)).map(heading),
                               ...shown.map((x) => x.node));
  }
  $("#reach-total").append(
    `${number(all.filter(Boolean).length)} of ${number(all.length)} pairs of operator and operand ` +
    `layout were checked, and ${number(rows.filter((x) => x.is.unreached).length)} operators never. ` +
    "Stronger colour is more often, hatched is never, and ✕ is an open finding. " +
    "Not every operator takes every layout.");
  $("#reach .filters").oninput = filter;
  addEventListener("resize", filter);
  filter();
}

// ---- Runs

function showRuns() {
  const latest = facts.runs.filter((run) => run.round === facts.round);
  const checked = new Set(latest.map((run) => `PyTorch ${run.torch} on ${run.device}`));
  const date = (run) => new Date(run.started_at * 1000).toISOString().slice(0, 16).replace("T", " ");
  const {programs, valid, cpu_seconds} = facts.counts;
  document.title = $("h1").textContent = `stridefuzz: ${facts.name}`;
  $("#checked").append(!latest.length ? "Nothing has run yet." :
    `Round ${facts.round}, ${date(latest[0])} UTC. ${[...checked].join(", ")}: ` +
    `${number(programs)} programs, ${number(valid)} valid, in ${duration(cpu_seconds)} of CPU time.` +
    (latest.at(-1).finished ? "" : " The run has not finished.") +
    (facts.pending ? ` Hits that still wait for triage: ${number(facts.pending)}.` : ""));
  fillTable($("#runs table"),
    ["Round", "Started (UTC)", "Command", "PyTorch", "Device", "Seed", "Programs", "CPU time"],
    [...facts.runs].reverse().map((run) => [
      run.round, date(run), run.command + (run.finished ? "" : ", unfinished"), run.torch,
      run.device, run.seed, number(run.programs), duration(run.cpu_seconds)]));
  $("#versions").append([`stridefuzz: ${facts.version}`, ...latest.at(-1)?.versions ?? []].join("\n"));
}

showRuns();
showFindings();
showMetAgain();
showKernels();
showCode();
showNotCompared();
$("#charts").append(
  chart({causes: "causes"}),
  chart({cells: "cells of operator, layout, dtype and phase", pairs: "pairs of operators"}));
showReach();
