// A folder's page is a table of its models, above the report of the one that the address names.
const loaded = JSON.parse(document.getElementById("report").textContent);
const folder = loaded.models ? loaded : null;

function chosenModel() {
  const readable = folder.models.filter((model) => model.report);
  const named = folder.models[Number(location.hash.slice(1)) - 1];
  return named?.report ? named : readable.find((model) => model.report.exit_status) ?? readable[0];
}

function showFolder() {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const line = (model, index) => {
    if (!model.report) return row("td", [model.name, "", "", model.error]);
    const { before, after, verdict } = model.report;
    const change = (field, format) => [before, after].filter(Boolean).map((one) => format(one[field])).join(" \u2192 ");
    const name = model === chosenModel() ? element("b", "", model.name) : Object.assign(element("a", "", model.name), { href: `#${index + 1}` });
    const cpuOnly = verdict.status === "verified" && !verdict.on_gpu;
    return row("td", [name, change("nodes", whole), change("bytes", size), verdict.status + (cpuOnly ? ", CPU only" : "")]);
  };
  const table = element("table", "outputs", row("th", ["Model", "Nodes", "Size", "Verdict"]), ...folder.models.map(line));
  byId("folder").append(element("h2", "", [folder.folder, folder.output].filter(Boolean).join(" \u2192 ")),
    element("div", "scrolls", table), facts([["Copied", someOf(folder.copied)]]));
  window.onhashchange = () => location.reload();
}
