// Plots the error of a conversion to half precision, node by node, over bands for the nodes that stayed in float32.
const PLOT = { width: 1080, height: 250, left: 52, right: 10, top: 10, bottom: 28, lowestPower: -6, highestPower: 1 };
const FOUND_BY_RUNS = ["range", "budget", "failure"];

// The powers of ten that the axis spans.
function plotPowers(steps, budget) {
  const powers = [budget, ...steps.map((step) => step.error)].filter((e) => typeof e === "number" && e > 0).map(Math.log10);
  const low = Math.max(PLOT.lowestPower, Math.floor(powers.reduce((a, b) => Math.min(a, b))));
  const high = Math.min(PLOT.highestPower, Math.floor(powers.reduce((a, b) => Math.max(a, b))) + 1);
  return [Math.min(low, high - 2), high];
}

// Neighbours that stayed for the same reason, as {reason, begin, end}.
function keptStretches(steps) {
  const stretches = [];
  steps.forEach(({ reason }, index) => {
    const last = stretches.at(-1);
    if (last?.reason === reason && last.end === index) ++last.end;
    else if (reason) stretches.push({ reason, begin: index, end: index + 1 });
  });
  return stretches;
}

// Calls `onPoint` with the step under the pointer.
function drawErrorPlot({ steps, budget }, onPoint) {
  const [low, high] = plotPowers(steps, budget);
  const [right, bottom] = [PLOT.width - PLOT.right, PLOT.height - PLOT.bottom];
  const stepWidth = (right - PLOT.left) / steps.length;
  const x = (index) => PLOT.left + index * stepWidth;
  // JSON spells an infinite error as a string.
  const power = (error) => (typeof error === "number" ? Math.min(high, Math.max(low, Math.log10(error))) : high);
  const y = (error) => bottom - ((power(error) - low) / (high - low)) * (bottom - PLOT.top);
  const level = (kind, error) => svgElement("line", { class: kind, x1: PLOT.left, x2: right, y1: y(error), y2: y(error) });
  const label = (anchor, left, top, words) => svgElement("text", { x: left, y: top, "text-anchor": anchor }, words);

  const bands = keptStretches(steps).map(({ reason, begin, end }) => svgElement("rect", {
    class: FOUND_BY_RUNS.includes(reason) ? "found" : "known",
    x: x(begin), width: Math.max(1, x(end) - x(begin)), y: PLOT.top, height: bottom - PLOT.top,
  }));
  const decades = Array.from({ length: high - low + 1 }, (_, index) => low + index);
  const grid = decades.flatMap((p) => [level("grid", 10 ** p), label("end", PLOT.left - 6, y(10 ** p) + 4, `1e${p}`)]);
  const points = steps.flatMap(({ error }, index) => (error === null ? [] : [`${x(index + 0.5)},${y(error)}`]));
  const cursor = svgElement("line", { class: "cursor", y1: PLOT.top, y2: bottom, visibility: "hidden" });
  const plot = svgElement("svg", { class: "plot", viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img",
    "aria-label": "The relative L2 error of each node's result, from the inputs to the outputs" },
    svgElement("g", {}, ...bands), ...grid, level("budget", budget), label("start", PLOT.left + 6, y(budget) - 5, "budget of the outputs"),
    svgElement("polyline", { points: points.join(" ") }), cursor,
    label("start", PLOT.left, PLOT.height - 8, "inputs"), label("end", right, PLOT.height - 8, "outputs"),
    label("middle", (PLOT.left + right) / 2, PLOT.height - 8, `${steps.length} nodes, in order`));
  plot.onpointermove = (event) => {
    const box = plot.getBoundingClientRect();
    const index = Math.floor((((event.clientX - box.left) * PLOT.width) / box.width - PLOT.left) / stepWidth);
    if (!steps[index]) return;
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(index + 0.5));
    cursor.setAttribute("visibility", "visible");
    onPoint(steps[index]);
  };
  return plot;
}
