// Fills the page from the report. Strings go in only through append() and attributes, never as markup.
const report = folder ? chosenModel()?.report : loaded;
const PAGE_SIZE = 100;
const OPEN_AT_FIRST = 3;
const BOOKKEEPING = "fold/constant-node";
const rejected = report?.rejections.filter((rejection) => rejection.would_break);
const rewrites = report?.rewrites.filter((rewrite) => rewrite.rule !== BOOKKEEPING);

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const result = document.createElement(tag);
  if (className) result.className = className;
  result.append(...children.filter((child) => child !== null && child !== ""));
  return result;
}

function button(label, action) {
  return Object.assign(element("button", "", label), { type: "button", onclick: action });
}

const whole = (number) => number.toLocaleString("en-US");
const error = (number) => (typeof number === "number" && number !== 0 ? number.toExponential(1) : String(number));

function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return power ? `${(bytes / 1000 ** power).toFixed(1)} ${["", "kB", "MB", "GB"][power]}` : `${bytes} B`;
}

function shellWord(text) {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return element("dl", "", ...known.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]));
}

function someOf(names, room = 30) {
  return names.slice(0, room).join(", ") + (names.length > room ? ` and ${whole(names.length - room)} more` : "");
}

// The overview

function showTitle() {
  const link = report.command === "compare" ? " against " : " \u2192 ";
  const title = (report.before.path || "model") + (report.after ? link + (report.after.path || "result") : "");
  byId("title").append(title);
  document.title = `onnxvet: ${title}`;
  byId("command").append(`onnxvet ${report.command}` + (report.target ? ` \u00b7 target ${report.target}` : ""));
  const stages = Object.entries(report.seconds).map(([stage, seconds]) => `${stage} ${seconds.toFixed(2)} s`);
  byId("footer").append([`onnxvet ${report.onnxvet_version}`, ...stages].join(" \u00b7 "));
}

function showVerdict() {
  const verdict = report.verdict;
  const errors = report.findings.filter((finding) => finding.severity === "error" && !finding.repaired).length;
  let headline = verdict.status[0].toUpperCase() + verdict.status.slice(1);
  if (verdict.status === "verified") headline += verdict.on_gpu ? " on the GPU" : ", CPU only";
  if (errors) headline = `${whole(errors)} ${errors === 1 ? "error" : "errors"} found \u00b7 ${headline}`;
  const noise = verdict.noise_floor === null ? "" : `, noise floor ${error(verdict.noise_floor)}`;
  const tolerance = verdict.tolerance === null ? "" : ` (tolerance ${error(verdict.tolerance)}${noise})`;
  byId("verdict").className = report.exit_status === 1 ? "bad" : verdict.status === "verified" && !errors ? "good" : "warn";
  byId("verdict").append(element("h2", "", headline), facts([
    ["Reason", verdict.reason],
    ["Ran on", [verdict.backend, verdict.device].filter(Boolean).join(", ")],
    ["Relative L2 error", (report.precision?.error ?? null) !== null && `${error(report.precision.error)} (budget ${report.precision.budget})`],
    ["Largest error", verdict.largest_error !== null && error(verdict.largest_error) + tolerance],
    ["Inputs", verdict.test_shapes.join("; ")],
    ["Also run alone", verdict.fragments_checked && `${whole(verdict.fragments_checked)} of the rewrites`],
    ["Nodes on the CPU", someOf(verdict.nodes_on_cpu)],
    ...verdict.not_covered.map((gap) => ["Not covered", gap.what]),
    ["Next", report.next_step],
  ]));
  if (verdict.outputs.length) byId("verdict").append(outputTable(verdict.outputs));
}

function outputTable(outputs) {
  const known = (value, format) => (value === null ? "" : format(value));
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const table = element("table", "outputs",
    row("th", ["Output", "Largest error", "Noise floor", "Relative L2", "Cosine", "Top class", ""]),
    ...outputs.map((output) => row("td", [
      output.name, error(output.largest_error), known(output.noise_floor, error), known(output.l2_error, error),
      known(output.cosine, (cosine) => Number(cosine).toFixed(6)),
      known(output.top_class_agreement, (share) => `${(100 * share).toFixed(1)}%`),
      output.proves_nothing && `${output.proves_nothing}, which proves nothing`,
    ])));
  return element("div", "scrolls", table);
}

function showFigures() {
  const models = [report.before, report.after].filter(Boolean);
  const figure = (name, value) => element("div", "figure", element("span", "dim", name), element("b", "", value));
  const change = (field, format) => models.map((model) => format(model[field])).join(" \u2192 ");
  byId("figures").append(figure("Nodes", change("nodes", whole)), figure("Size", change("bytes", size)));
  if (report.command === "optimize" || report.command === "tune") {
    byId("figures").append(figure("Rewrites", whole(rewrites.length)), figure("Rejected", whole(rejected.length)));
  } else {
    byId("figures").append(figure("Findings", whole(report.findings.filter((finding) => !finding.minor).length)));
  }
}

// Each row is a label and counts, which also show as bars.
function countTable(titles, rows, barsOf = (counts) => counts) {
  const most = Math.max(1, ...rows.flatMap(([, ...counts]) => barsOf(counts)));
  const bar = (count) => Object.assign(element("div"), { style: `width: ${(100 * count) / most}%` });
  const line = ([label, ...counts]) => element("tr", "", element("td", "", label),
    ...counts.map((count) => element("td", count ? "" : "dim", whole(count))), element("td", "bars", ...barsOf(counts).map(bar)));
  const head = element("tr", "", ...[...titles, ""].map((title) => element("th", "", title)));
  return element("div", "scroll", element("table", "", head, ...rows.map(line)));
}

function showOperators() {
  const counts = [report.before, report.after].filter(Boolean).map((model) => new Map(Object.entries(model.operators)));
  const names = new Set(counts.flatMap((count) => [...count.keys()]));
  const rows = [...names].map((name) => [name, ...counts.map((count) => count.get(name) ?? 0)]);
  const change = (row) => Math.abs(row[1] - row.at(-1));
  rows.sort((a, b) => change(b) - change(a) || b[1] - a[1]);
  const titles = !report.after ? ["nodes"] : report.command === "compare" ? ["first", "second"] : ["before", "after"];
  byId("operators").append(element("h2", "", "Operators"), countTable(["", ...titles], rows));
}

function showRules() {
  const counts = new Map();
  [rewrites, rejected].forEach((records, column) => {
    for (const { rule } of records) {
      if (!counts.has(rule)) counts.set(rule, [0, 0]);
      ++counts.get(rule)[column];
    }
  });
  if (!counts.size) return;
  const rows = [...counts].sort((a, b) => b[1][0] - a[1][0]).map(([rule, pair]) => [button(rule, () => filterBy(rule)), ...pair]);
  byId("rules").append(element("h2", "", "Rules"), countTable(["", "applied", "rejected"], rows, (pair) => pair.slice(0, 1)));
}

function errorPlot(precision) {
  const pointed = Object.assign(element("p", "dim", "Point at the plot to see a node"), { id: "pointed" });
  const plot = drawErrorPlot(precision, (step) => {
    const type = step.reason ? `float32 (${step.reason})` : precision.type;
    pointed.textContent = [step.op, type, step.error === null ? "not measured" : `error ${error(step.error)}`, step.node].join(" \u00b7 ");
  });
  const keys = [["error", "Relative L2 error of the node's result"], ["found", "In float32, as the runs showed"], ["known", "In float32, as the graph shows"]];
  return [plot, element("p", "dim", ...keys.map(([kind, words]) => element("span", `key ${kind}`, words))), pointed];
}

function showPrecision() {
  const { precision } = report;
  if (!precision) return;
  const work = precision.half_work === null ? "" : `, with ${Math.floor(1000 * precision.half_work) / 10}% of the work`;
  const share = `${whole(precision.half_nodes)} of ${whole(precision.half_nodes + precision.float32_nodes)} float nodes`;
  byId("precision").append(element("h2", "", `Precision: ${share} in ${precision.type}${work}`),
    ...(precision.steps.length ? errorPlot(precision) : []), facts([
      ...precision.kept.map(({ reason, why, nodes }) =>
        [`${whole(nodes.length)} in float32, ${reason}`, element("div", "", why, element("p", "dim", someOf(nodes, 8)))]),
      ["Inputs and outputs in float32", someOf(precision.float32_ports)],
    ]));
}

function showAssumptions() {
  if (!report.assumptions.length) return;
  byId("assumptions").append(element("h2", "", "Assumed"), ...report.assumptions.flatMap(({ condition, rules, nodes }) =>
    [element("p", "", condition), facts([["Rules", rules.join(", ")], ["Nodes", someOf(nodes)]])]));
}

function showNotes() {
  if (report.notes.length) byId("notes").append(element("h2", "", "Notes"), ...report.notes.map((note) => element("p", "", note)));
}

// The list of findings, rejections and rewrites. A row gets its facts and pictures when it is first opened.

function faultFacts(fault) {
  return fault ? [["Call", fault.call], ["Status", fault.status], ["Called with", fault.shapes]] : [];
}

function findingItem(finding) {
  const isError = finding.severity === "error";
  return {
    kind: finding.minor ? "Minor notes" : "Findings", record: finding, name: finding.id, where: finding.node, aside: finding.op,
    badge: finding.repaired ? "repaired" : finding.severity, tone: finding.repaired ? "good" : isError ? "bad" : finding.minor ? "plain" : "warn",
    facts: () => [["Cause", finding.cause], ["Node", finding.node], ["Shapes", finding.short_shapes || finding.shapes], ...faultFacts(finding.fault),
      ["Fix", finding.fix], ["Evidence", finding.evidence]],
    sketches: finding.sketch.length ? [["Where", finding.sketch]] : [],
  };
}

const flag = (name, value) => element("code", "", `${name} ${shellWord(value)}`);

function patchItem(record, afterTitle) {
  const unproposed = record.by && !record.after.length;
  const pair = unproposed ? [["Where", record.before]] : [["Before", record.before], [afterTitle, record.after]];
  const sketches = record.before.length ? pair : [];
  return { record, name: record.rule, where: someOf(record.nodes, 6), sketches };
}

function rejectionItem(rejection, kind) {
  const timed = rejection.fused_ms !== null && rejection.unfused_ms !== null;
  return {
    ...patchItem(rejection, "Proposed"), kind, badge: kind.toLowerCase(), aside: `by ${rejection.by}`,
    tone: rejection.by === "execution" ? "bad" : rejection.would_break ? "warn" : "plain",
    facts: () => [["Reason", rejection.reason], ["Constraint", rejection.constraint], ["Nodes", someOf(rejection.nodes)],
      ...faultFacts(rejection.fault),
      ["Time", timed && `${rejection.fused_ms.toPrecision(3)} ms fused, ${rejection.unfused_ms.toPrecision(3)} ms apart`],
      ["Key", rejection.key], ["Keep it anyway", rejection.by === "cost" && flag("--fuse", "always")],
      ["Turn the rule off", rejection.rule !== "*" && flag("--disable", rejection.rule)]],
  };
}

function rewriteItem(rewrite, index) {
  return {
    ...patchItem(rewrite, "After"), kind: "Rewrites", badge: `#${index + 1}`, tone: "plain",
    aside: rewrite.error === null ? "" : `error ${error(rewrite.error)}`,
    facts: () => [["Nodes", someOf(rewrite.nodes)], ["Error alone", rewrite.error === null ? "not run alone" : error(rewrite.error)],
      ["Turn this off", flag("--reject", rewrite.key)], ["Turn the rule off", flag("--disable", rewrite.rule)]],
  };
}

const items = !report ? [] : [
  ...report.findings.filter((finding) => !finding.minor).map(findingItem),
  ...rejected.map((rejection) => rejectionItem(rejection, "Rejected")),
  ...report.explanations.filter((explanation) => !explanation.minor).map((explanation) => rejectionItem(explanation, "Declined")),
  ...report.rewrites.map(rewriteItem).filter((item) => item.name !== BOOKKEEPING),
  ...report.rejections.filter((rejection) => !rejection.would_break).map((rejection) => rejectionItem(rejection, "Not made")),
  ...report.findings.filter((finding) => finding.minor).map(findingItem),
];
const view = { kind: "All", matches: [], shown: 0 };

function searchText(item) {
  const { record } = item;
  const nodes = item.sketches.flatMap(([, sketch]) => sketch.flatMap((node) => [node.op, node.name]));
  const words = [item.name, record.node, record.nodes, record.op, record.constraint, record.reason, record.cause, nodes];
  return words.flat().join("\n").toLowerCase();
}

function picture([title, nodes]) {
  const cut = nodes.length >= SKETCH.nodes ? ` (the first ${SKETCH.nodes} nodes)` : "";
  const content = nodes.length ? drawSketch(nodes) : element("p", "dim", "No nodes");
  return element("figure", "", element("figcaption", "", title + cut), content);
}

function itemRow(item, open) {
  const row = element("details", item.tone, element("summary", "", element("span", "badge", item.badge),
    element("b", "", item.name), element("span", "where", item.where), element("span", "dim", item.aside)));
  const fill = () => {
    if (!row.open || row.children.length > 1) return;
    const pictures = item.sketches.length ? element("div", "sketches", ...item.sketches.map(picture)) : null;
    row.append(element("div", "body", facts(item.facts()), pictures));
  };
  Object.assign(row, { open, ontoggle: fill });
  fill();
  return row;
}

function showMore() {
  for (const item of view.matches.slice(view.shown, view.shown + PAGE_SIZE)) {
    byId("items").append(itemRow(item, view.shown++ < OPEN_AT_FIRST));
  }
  byId("more").hidden = view.shown === view.matches.length;
}

function showItems() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  view.matches = items.filter((item) => (view.kind === "All" || item.kind === view.kind) &&
    words.every((word) => (item.text ??= searchText(item)).includes(word)));
  view.shown = 0;
  for (const tab of byId("kinds").children) tab.setAttribute("aria-pressed", tab.value === view.kind);
  byId("count").textContent = `${whole(view.matches.length)} of ${whole(items.length)}`;
  byId("items").replaceChildren();
  showMore();
}

function filterBy(rule) {
  byId("filter").value = rule;
  view.kind = "All";
  showItems();
  byId("journal").scrollIntoView();
}

function showJournal() {
  byId("journal").hidden = !items.length;
  for (const kind of ["All", ...new Set(items.map((item) => item.kind))]) {
    const count = items.filter((item) => kind === "All" || item.kind === kind).length;
    const choose = () => {
      view.kind = kind;
      showItems();
    };
    byId("kinds").append(Object.assign(button(`${kind} ${whole(count)}`, choose), { value: kind }));
  }
  byId("filter").oninput = showItems;
  byId("more").onclick = showMore;
  showItems();
}

if (folder) showFolder();
byId("journal").hidden = true;
if (report) {
  showTitle();
  showVerdict();
  showTuning();
  showPrecision();
  showAssumptions();
  showFigures();
  showOperators();
  showRules();
  showNotes();
  showJournal();
}
