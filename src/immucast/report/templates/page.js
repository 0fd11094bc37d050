const byName = new Intl.Collator(undefined, { numeric: true }).compare;

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  const numeric = header.classList.contains("number");
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    return [numeric ? Number(cell.dataset.value) : cell.textContent, row];
  });
  // A missing number comes last in both directions.
  keyed.sort(([a], [b]) => (numeric ? isNaN(a) - isNaN(b) || sign * (a - b) : sign * byName(a, b)));
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  body.replaceChildren(...keyed.map(([, row]) => row));
}

for (const header of document.querySelectorAll("th")) {
  header.addEventListener("click", () => sortBy(header));
}

for (const search of document.querySelectorAll(".table input")) {
  search.addEventListener("input", () => {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const row of search.parentNode.querySelectorAll("tbody tr")) {
      const text = row.textContent.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
}

const tip = document.getElementById("tip");
const REACH = 14; // Pixels from the pointer to a point that still count as pointing at it.

for (const data of document.querySelectorAll(".chart script")) {
  const spots = JSON.parse(data.textContent);
  const drawing = data.parentNode.querySelector("svg");
  const point = (event) => {
    const box = drawing.getBoundingClientRect();
    let nearest = null;
    let least = REACH;
    for (const [x, y, text] of spots) {
      const distance = Math.hypot(
        box.left + x * box.width - event.clientX,
        box.top + y * box.height - event.clientY,
      );
      if (distance < least) [nearest, least] = [text, distance];
    }
    tip.hidden = nearest === null;
    tip.textContent = nearest;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${event.clientY - tip.offsetHeight - 8}px`;
  };
  drawing.addEventListener("pointermove", point);
  drawing.addEventListener("click", point);
  drawing.addEventListener("pointerleave", () => (tip.hidden = true));
}
addEventListener("scroll", () => (tip.hidden = true));

// Whatever is wider than the screen says so.
for (const frame of document.querySelectorAll(".scroll")) {
  const sizes = new ResizeObserver(() => {
    const cut = frame.scrollWidth > frame.clientWidth + 1;
    // The sign itself changes sizes, which must wait until the observer is done.
    requestAnimationFrame(() => frame.parentNode.classList.toggle("cut", cut));
  });
  sizes.observe(frame);
  sizes.observe(frame.firstElementChild);
}

addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
});
