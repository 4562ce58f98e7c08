// Draws a few nodes as an SVG, top to bottom. Constants are listed inside the node that reads them.
const SKETCH = { nodes: 40, constants: 5, letters: 34, letterWidth: 6.7, line: 14, padding: 7, gapX: 18, gapY: 24, lane: 14 };

function svgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Keeps the end, where exported names differ.
function shortened(text, letters = SKETCH.letters) {
  return text.length > letters ? "\u2026" + text.slice(1 - letters) : text;
}

function newBox(kind, lines, tooltip) {
  const shown = lines.filter(Boolean).map((line) => shortened(line));
  const width = Math.max(4, ...shown.map((line) => line.length)) * SKETCH.letterWidth + 2 * SKETCH.padding;
  return { kind, lines: shown, tooltip, width, height: shown.length * SKETCH.line + SKETCH.padding, sources: [], row: 0 };
}

function valueBox(value) {
  return newBox("value", [value.name, value.type], `${value.name}\n${value.type}`);
}

function nodeBox(node) {
  const constants = node.inputs.filter((value) => value.constant);
  const listed = constants.slice(0, SKETCH.constants).map((value) => `const ${value.type}`);
  const described = (values) => values.map((value) => `  ${value.name} ${value.type}`);
  const tooltip = [`${node.op} ${node.name}`, "inputs:", ...described(node.inputs), "outputs:", ...described(node.outputs)];
  return newBox("node", [node.op, node.name, ...listed], tooltip.join("\n"));
}

// Boxes for the nodes, for the values that come from outside, and for those that no node here reads.
function connect(nodes) {
  const boxes = nodes.map(nodeBox);
  const producers = new Map();
  nodes.forEach((node, i) => node.outputs.forEach((value) => producers.set(value.name, boxes[i])));
  const read = new Set();
  nodes.forEach((node, i) => {
    for (const value of node.inputs.filter((input) => input.name && !input.constant)) {
      if (!producers.has(value.name)) producers.set(value.name, boxes[boxes.push(valueBox(value)) - 1]);
      boxes[i].sources.push(producers.get(value.name));
      read.add(value.name);
    }
  });
  nodes.forEach((node, i) => {
    for (const value of node.outputs.filter((output) => output.name && !read.has(output.name))) {
      boxes.push({ ...valueBox(value), sources: [boxes[i]] });
    }
  });
  return boxes;
}

// Each box goes below its sources, and one without sources just above its first reader.
function assignRows(boxes) {
  for (let round = 0; round < boxes.length; ++round) {
    for (const box of boxes) box.row = Math.min(boxes.length, Math.max(0, ...box.sources.map((source) => source.row + 1)));
  }
  for (const box of boxes.filter((candidate) => !candidate.sources.length)) {
    const readers = boxes.filter((reader) => reader.sources.includes(box));
    if (readers.length) box.row = Math.min(...readers.map((reader) => reader.row)) - 1;
  }
}

// An edge that skips rows gets a lane in each, so that it passes beside the boxes there.
function addLanes(boxes) {
  for (const box of [...boxes]) {
    box.sources = box.sources.map((source) => {
      for (let row = source.row + 1; row < box.row; ++row) {
        source = { kind: "lane", width: SKETCH.lane, height: 0, sources: [source], row };
        boxes.push(source);
      }
      return source;
    });
  }
}

// Orders each row as the row below reads it, then centres the rows. Returns the size of the picture.
function place(boxes) {
  const rows = [];
  for (const box of boxes) (rows[box.row] ??= []).push(box);
  for (let i = rows.length - 2; i >= 0; --i) {
    const order = (rows[i + 1] ?? []).flatMap((box) => box.sources);
    rows[i]?.sort((a, b) => order.indexOf(a) - order.indexOf(b));
  }
  const widthOf = (row) => row.reduce((sum, box) => sum + box.width + SKETCH.gapX, 0);
  const width = Math.max(...rows.filter(Boolean).map(widthOf));
  let y = 2;
  for (const row of rows.filter(Boolean)) {
    const height = Math.max(...row.map((box) => box.height));
    let x = (width - widthOf(row) + SKETCH.gapX) / 2;
    for (const box of row) {
      Object.assign(box, { x: x + box.width / 2, y, bottom: y + height });
      x += box.width + SKETCH.gapX;
    }
    y += height + SKETCH.gapY;
  }
  return { width, height: y - SKETCH.gapY + 2 };
}

function drawEdges(box) {
  return box.sources.flatMap((source, i) => {
    const x = box.x + ((i + 1) / (box.sources.length + 1) - 0.5) * box.width;
    const middle = (source.bottom + box.y) / 2 - 2;
    const curve = `M${source.x} ${source.y + source.height}V${source.bottom}C${source.x} ${middle} ${x} ${middle} ${x} ${box.y - 5}V${box.y}`;
    const edge = svgElement("path", { class: "edge", d: curve });
    return box.kind === "lane" ? [edge] : [edge, svgElement("path", { class: "tip", d: `M${x} ${box.y}l-3 -5h6z` })];
  });
}

function drawBox(box) {
  const frame = { x: box.x - box.width / 2, y: box.y, width: box.width, height: box.height, rx: box.kind === "node" ? 4 : 12 };
  const lines = box.lines.map((line, i) => svgElement("text", { x: box.x, y: box.y + (i + 1) * SKETCH.line }, line));
  return svgElement("g", { class: box.kind }, svgElement("title", {}, box.tooltip), svgElement("rect", frame), ...lines);
}

function drawSketch(nodes) {
  const boxes = connect(nodes.slice(0, SKETCH.nodes));
  assignRows(boxes);
  addLanes(boxes);
  const size = place(boxes);
  const label = nodes.map((node) => node.op).join(", ");
  const drawn = boxes.filter((box) => box.kind !== "lane").map(drawBox);
  return svgElement("svg", { ...size, role: "img", "aria-label": label }, ...boxes.flatMap(drawEdges), ...drawn);
}
