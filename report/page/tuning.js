// What `tune` measured: for each shape, a chart of the time that is left after each kept choice.

const milliseconds = (ms) => `${ms.toPrecision(3)} ms`;

function percent(after, before) {
  const change = Math.round(100 * (after / before - 1));
  return `${change < 0 ? "\u2212" : "+"}${Math.abs(change)}%`;
}

// Each choice was timed against its own predecessor, so the steps are its ratios applied in turn.
function gainChart(workload, index, kept) {
  const timed = kept.filter((choice) => choice.after_ms.length);
  const first = workload.before_ms ?? timed[0]?.before_ms[index];
  const steps = first === undefined ? [] : [{ name: workload.before_ms === null ? "first right result" : "original", ms: first }];
  for (const choice of timed) {
    const from = steps.at(-1).ms;
    steps.push({ name: `+ ${choice.name}`, from, ms: (from * choice.after_ms[index]) / choice.before_ms[index] });
  }
  steps.push({ name: "result", ms: workload.after_ms, isResult: true });
  const longest = Math.max(...steps.map((step) => step.ms));
  const bar = (className, ms) => Object.assign(element("span", className), { style: `width: ${(100 * ms) / longest}%` });
  const row = ({ name, ms, from = ms, isResult }) => element("tr", isResult ? "result" : "", element("td", "", name),
    element("td", "track", element("div", "", bar("left", Math.min(ms, from)), bar(ms < from ? "saved" : "added", Math.abs(from - ms)))),
    element("td", "", milliseconds(ms)), element("td", "dim", name.startsWith("+") ? percent(ms, from) : ""));
  const gain = workload.before_ms === null ? "" : `${(workload.before_ms / workload.after_ms).toFixed(2)} times as fast`;
  const shapes = `#${index + 1} ${workload.new_sizes ? "new sizes near " : ""}${workload.shapes}`;
  return element("div", "gains", element("h3", "", gain), element("p", "dim", shapes), element("table", "", ...steps.map(row)));
}

function choiceTable(choices, workloads) {
  const tones = { kept: "good", wrong: "bad", failed: "bad", slower: "warn" };
  const row = (choice) => element("tr", tones[choice.outcome] ?? "plain", element("td", "", choice.name),
    element("td", "", element("span", "badge", choice.outcome)),
    ...workloads.map((_, i) => element("td", "", choice.after_ms.length ? percent(choice.after_ms[i], choice.before_ms[i]) : "")),
    element("td", "dim why", choice.reason));
  const titles = ["Choice", "", ...workloads.map((_, i) => `time of #${i + 1}`), ""];
  return element("table", "choices", element("tr", "", ...titles.map((title) => element("th", "", title))), ...choices.map(row));
}

function showTuning() {
  const tuning = report.tuning;
  if (!tuning) return;
  const kept = tuning.choices.filter((choice) => choice.outcome === "kept");
  const code = (title, text) => (text ? element("figure", "", element("figcaption", "", title), element("pre", "", text)) : null);
  byId("tuning").append(element("h2", "", `Tuned on ${tuning.device}`),
    element("div", "charts", ...tuning.workloads.map((workload, index) => gainChart(workload, index, kept))),
    choiceTable([...kept, ...tuning.choices.filter((choice) => !kept.includes(choice))], tuning.workloads),
    element("p", "", tuning.reached_time_limit ? "The search stopped at its time limit." : ""),
    element("p", "", tuning.settings_path && `The session's settings are in ${tuning.settings_path}. In Python, onnxvet.session() applies them.`),
    element("div", "sketches", code("Python, without onnxvet", tuning.python), code("C++", tuning.cpp)));
}
