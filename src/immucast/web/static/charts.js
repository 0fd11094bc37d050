// Draws each figure that the page carries as JSON, in Okabe and Ito's colours.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#767676"];
const MARKERS = ["circle", "square", "diamond", "triangle-up", "cross", "star"];
const AXIS = {
  automargin: true, fixedrange: true, zeroline: false, showline: true, ticks: "outside",
  gridcolor: "#e8ecf0", linecolor: "#8593a1", tickcolor: "#8593a1",
  hoverformat: ".4~g", minorloglabels: "complete", exponentformat: "none",
};

const FONT = { family: getComputedStyle(document.body).fontFamily, size: 13, color: "#1c2833" };
const SAVED_WIDTH = 720, LETTER_WIDTH = 7.5, LINE_HEIGHT = 19;

// Break texts into lines of at most so many pixels. Plotly reads a little HTML, so escape them.
function wrapped(texts, width) {
  const letters = Math.max(Math.floor(width / LETTER_WIDTH), 10);
  const line = new RegExp(`\\S.{0,${letters - 1}}(?=\\s|$)|\\S.{0,${letters - 2}}[-+_]|\\S{1,${letters}}`, "g");
  return texts
    .flatMap((text) => text.match(line) ?? [])
    .map((textContent) => Object.assign(document.createElement("p"), { textContent }).innerHTML);
}

function axis(own, width) {
  const text = wrapped(own.title.text.split("\n"), width).join("<br>");
  return { ...AXIS, ...own, title: { text, font: FONT, standoff: 8 } };
}

function styled(trace, layout) {
  const color = COLOURS[trace.meta % COLOURS.length];
  const shape = MARKERS[trace.meta % MARKERS.length];
  const symbol = trace.customdata?.map((atLimit) => (atLimit ? `${shape}-open` : shape)) ?? shape;
  return {
    ...trace,
    hoverinfo: layout.xaxis.tickvals ? "text+y" : "text+x+y",
    line: { ...trace.line, color },
    marker: { ...trace.marker, color, symbol },
  };
}

// A saved chart leaves the page, so it takes the heading, its caption and its notes along.
function save(card, data, layout) {
  const texts = (selector) => [...card.querySelectorAll(selector)].map((one) => one.textContent);
  const [heading, caption] = [document.querySelector("h1").textContent, texts("figcaption > :not(button)")];
  const lines = wrapped([heading, caption.join(", "), ...texts(":scope > p")], SAVED_WIDTH - 50);
  const top = LINE_HEIGHT * lines.length + 55;
  const height = 430 + top;
  const title = {
    text: lines.join("<br>"), font: { size: 14 }, x: 0.02, y: 1 - 25 / height, yanchor: "top",
  };
  Plotly.downloadImage(
    { data, layout: { ...layout, title, margin: { ...layout.margin, t: top } } },
    { format: "svg", filename: `${heading} ${caption[0]}`, width: SAVED_WIDTH, height },
  );
}

function draw(chart) {
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  const traces = data.map((trace) => styled(trace, layout));
  const look = (width) => ({
    xaxis: axis(layout.xaxis, width - 150),
    yaxis: axis(layout.yaxis, 260),
    font: FONT,
    margin: { l: 55, r: 15, t: 30, b: 45 },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
    hovermode: "closest",
  });
  const redraw = () => {
    const [width, own] = [chart.clientWidth, look(chart.clientWidth)];
    // A long title under the plot must not take the room of the one beside it.
    const extraLines = Math.max(own.xaxis.title.text.split("<br>").length - 1, 0);
    const height = parseFloat(getComputedStyle(chart).minHeight) + LINE_HEIGHT * extraLines;
    Plotly.react(chart, traces, { ...own, width, height }, { displayModeBar: false, showTips: false });
  };
  redraw();
  addEventListener("resize", redraw);

  // Plotly's own toolbar is for the mouse alone.
  const button = Object.assign(document.createElement("button"), {
    className: "quiet", textContent: "Save SVG",
  });
  button.addEventListener("click", () => save(chart.parentElement, traces, look(SAVED_WIDTH)));
  chart.parentElement.querySelector("figcaption").append(button);
}

document.querySelectorAll(".chart").forEach(draw);
