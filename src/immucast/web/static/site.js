// Comforts for every page. The site works without them.

// A table that is wider than its place becomes a list, each cell under its column's name.
function fit(table) {
  table.classList.remove("stacked");
  table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth + 1);
}

for (const table of document.querySelectorAll(".scroll > table")) {
  const names = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  table.querySelectorAll("td").forEach((cell) => {
    if (cell.colSpan === 1) cell.dataset.column = names[cell.cellIndex];
  });
  fit(table);
  addEventListener("resize", () => fit(table));
  table.closest("details")?.addEventListener("toggle", () => fit(table));
}

// A second click would discard the first one's reply, and with it a new team's token.
for (const form of document.querySelectorAll("form[method=post]")) {
  let sent = -Infinity;
  form.addEventListener("submit", (event) => {
    if (event.timeStamp - sent < 5000) event.preventDefault();
    else sent = event.timeStamp;
  });
}

// A proxy would refuse a very large file with a page of its own.
for (const field of document.querySelectorAll("[data-largest]")) {
  field.addEventListener("change", () => {
    const { largest, tooLarge } = field.dataset;
    field.setCustomValidity(field.files[0]?.size > Number(largest) ? tooLarge : "");
    field.reportValidity();
  });
}

// Compare offers a readout's own days as soon as it is named.
document.querySelector("form[data-days]")?.addEventListener("change", async ({ target }) => {
  const days = target.closest(".pair")?.querySelector("[name$=_day]");
  if (!days || days === target) return;
  const reply = await fetch(`?${new URLSearchParams(new FormData(target.form))}`);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const [chosen, offered] = [days.value, [...(page.getElementById(days.id)?.options ?? [])]];
  if (offered.length) days.replaceChildren(...offered);
  if (offered.some((option) => option.value === chosen)) days.value = chosen;
});
