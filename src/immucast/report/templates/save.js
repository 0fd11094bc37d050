// The buttons under each figure. The script makes them, so that none is dead where it cannot run.
const DPI = 300;
// A canvas writes no resolution. This PNG chunk, pHYs with its checksum, states 300 dots an inch.
const RESOLUTION = Uint8Array.of(0, 0, 0, 9, 112, 72, 89, 115, 0, 0, 46, 35, 0, 0, 46, 35, 1, 120, 165, 63, 118);
const PNG_HEADER_BYTES = 33;

function standalone(drawing) {
  const copy = drawing.cloneNode(true);
  const style = document.createElementNS(copy.namespaceURI, "style");
  style.textContent = document.getElementById("fonts").textContent;
  copy.prepend(style);
  copy.setAttribute("text-rendering", "geometricPrecision");
  return new XMLSerializer().serializeToString(copy);
}

async function asPng(drawing) {
  const image = new Image();
  image.src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(standalone(drawing))}`;
  await image.decode();
  const points = drawing.viewBox.baseVal;
  const canvas = document.createElement("canvas");
  canvas.width = Math.round((points.width / 72) * DPI);
  canvas.height = Math.round((points.height / 72) * DPI);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  const png = await new Promise((done) => canvas.toBlob(done));
  return [png.slice(0, PNG_HEADER_BYTES), RESOLUTION, png.slice(PNG_HEADER_BYTES)];
}

function save(name, parts, type) {
  const link = document.createElement("a");
  link.download = name;
  link.href = URL.createObjectURL(new Blob(parts, { type }));
  link.click();
}

for (const chart of document.querySelectorAll(".chart")) {
  const drawing = chart.querySelector("svg");
  const name = chart.id.replace("figure-", "");
  const tools = Object.assign(document.createElement("div"), { className: "tools" });
  const button = (textContent, onclick) =>
    tools.appendChild(Object.assign(document.createElement("button"), { textContent, onclick }));
  button("Save SVG", () => save(`${name}.svg`, [standalone(drawing)], "image/svg+xml"));
  button("Save PNG", async () => save(`${name}.png`, await asPng(drawing), "image/png"));
  button("Enlarge", ({ target }) => {
    target.textContent = chart.classList.toggle("enlarged") ? "Fit to screen" : "Enlarge";
  }).className = "enlarge";
  chart.querySelector("figcaption").append(tools);
}
