// Draws each figure that the page carries as JSON, in Okabe and Ito's colours.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#767676"];
const MARKERS = ["circle", "square", "diamond", "triangle-up", "cross", "star"];
const AXIS = {
  automargin: true, fixedrange: true, zeroline: false, showline: true, ticks: "outside",
  gridcolor: "#e8ecf0", linecolor: "#8593a1", tickcolor: "#8593a1",
  hoverformat: ".4~g", minorloglabels: "complete", exponentformat: "none",
};

function draw(chart) {
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  const traces = data.map((trace) => {
    const color = COLOURS[trace.meta % COLOURS.length];
    return {
      ...trace,
      hoverinfo: layout.xaxis.tickvals ? "text+y" : "text+x+y",
      line: { ...trace.line, color },
      marker: { ...trace.marker, color, symbol: MARKERS[trace.meta % MARKERS.length] },
    };
  });
  const look = {
    xaxis: { ...AXIS, ...layout.xaxis },
    yaxis: { ...AXIS, ...layout.yaxis },
    font: { family: getComputedStyle(chart).fontFamily, size: 13, color: "#1c2833" },
    margin: { l: 55, r: 10, t: 30, b: 45 },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
    hovermode: "closest",
  };
  Plotly.newPlot(chart, traces, look, { displayModeBar: false, responsive: true, showTips: false });

  // Plotly's own toolbar is for the mouse alone.
  const save = Object.assign(document.createElement("button"), {
    className: "quiet", textContent: "Save SVG",
  });
  const caption = chart.previousElementSibling;
  const filename = `${document.title.split(" · ")[0]} ${caption.firstChild.textContent}`;
  save.addEventListener("click", () => Plotly.downloadImage(chart, { format: "svg", filename }));
  caption.append(save);
}

document.querySelectorAll(".chart").forEach(draw);
