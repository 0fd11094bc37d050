const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const choices = one("#choices");
const GONE = "The app does not answer. Start it again, and open the new link.";

async function send(method, url, body) {
  const reply = await fetch(url, { method, body }).catch(() => Promise.reject(new Error(GONE)));
  if (reply.status === 403) throw new Error(await reply.text());
  if (!reply.ok) throw new Error((await reply.json()).message);
  return reply;
}

function reveal(control) {
  const folded = control.closest("details");
  if (folded) folded.open = true;
}

// Files, dropped anywhere on the page or chosen.
const drop = one(".drop");
let uploading = false;

async function upload(files) {
  if (!files.length || uploading) return;
  uploading = true;
  const status = drop.querySelector("[role=status]");
  status.className = "";
  try {
    if (choices?.classList.contains("changed")) {
      await send("POST", choices.action, new URLSearchParams(new FormData(choices)));
    }
    drop.dataset.into ||= (await (await send("POST", drop.dataset.create)).json()).url;
    const { into } = drop.dataset;
    for (const [at, file] of files.entries()) {
      status.textContent = `Copying ${file.name} (${at + 1} of ${files.length})…`;
      await send("PUT", `${into}/data?${new URLSearchParams({ name: file.name })}`, file);
    }
    await send("POST", `${into}/read`);
    location.assign(into);
  } catch (error) {
    status.className = "alert";
    status.textContent = error.message;
  }
  uploading = false;
}

async function filesOf(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [await new Promise((done, failed) => entry.file(done, failed))];
  const [reader, files] = [entry.createReader(), []];
  for (let some; (some = await new Promise((done) => reader.readEntries(done))).length; ) {
    for (const inner of some) if (inner.isFile) files.push(...(await filesOf(inner)));
  }
  return files;
}

if (drop) {
  one("#add").addEventListener("change", ({ target }) => upload([...target.files]));
  for (const kind of ["dragover", "dragleave", "drop"]) {
    addEventListener(kind, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dragging", kind === "dragover");
    });
  }
  addEventListener("drop", async ({ dataTransfer }) => {
    const items = [...dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry ? filesOf(entry) : [item.getAsFile()];
    });
    upload((await Promise.all(found)).flat());
  });
}

// Once a choice changes, the findings are out of date, and the next step is to check again.
choices?.addEventListener("input", ({ target }) => {
  if (target.type === "file") return;
  choices.classList.add("changed");
  for (const part of all("[data-when-changed]")) part.hidden = false;
  for (const part of all("[data-until-changed]")) part.hidden = true;
  if (target.querySelector("[data-other]")) {
    const typed = target.nextElementSibling;
    typed.hidden = typed.disabled = !target.selectedOptions[0].hasAttribute("data-other");
  }
});

// The outcome and the subject are no covariates.
function offerCovariates() {
  const taken = all("#set-target, #set-subject, #set-event").map((select) => select.value);
  for (const box of all("#set-covariates [type=checkbox]")) {
    box.parentElement.hidden = !box.checked && taken.includes(box.value);
  }
}
offerCovariates();
choices?.addEventListener("change", offerCovariates);

// A remedy leads to its control, and fills in the value that it names.
for (const remedy of all(".remedy")) {
  remedy.addEventListener("click", (event) => {
    event.preventDefault();
    const [control, { value }] = [one(remedy.hash), remedy.dataset];
    reveal(control);
    if (control.type === "textarea" && value) {
      control.value = [...new Set([...control.value.split("\n"), value])].join("\n").trim();
    } else if (control.options) {
      if (value && [...control.options].some((o) => o.value === value)) control.value = value;
    } else if (value) control.value = value;
    if (value) control.dispatchEvent(new Event("input", { bubbles: true }));
    one(".pointed")?.classList.remove("pointed");
    control.classList.add("pointed");
    control.focus({ preventScroll: true });
    control.scrollIntoView({ block: "center" });
  });
}

// The browser can point at a wrong value only where it is in view.
addEventListener("invalid", ({ target }) => reveal(target), true);

for (const button of all("[data-opens]")) {
  button.addEventListener("click", () => document.getElementById(button.dataset.opens).showModal());
}

// Progress.
async function watch(url) {
  try {
    const { stage, done, total, seconds } = await (await send("GET", url)).json();
    if (!stage) return location.reload();
    if (one("#stage").textContent !== stage) one("#stage").textContent = stage;
    if (total > 1) one("progress").value = done / total;
    else one("progress").removeAttribute("value");
    const time = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} so far`;
    one("#elapsed").textContent = total > 1 ? `${done} of ${total} done · ${time}` : time;
    setTimeout(watch, seconds < 3 ? 200 : 700, url);
  } catch (error) {
    one("#stage").textContent = error.message;
  }
}
if (one("#waiting")) watch(one("#waiting").dataset.status);

// The grid of priors.
const grid = one("#grid");
if (grid) {
  const cells = all(".grid input");
  const shade = (cell) => cell.style.setProperty("--score", cell.value || 0);
  cells.forEach(shade);
  grid.addEventListener("input", ({ target }) => shade(target));
  one("#fill").addEventListener("click", () => {
    for (const cell of cells.filter((cell) => !cell.value && cell.dataset.suggested)) {
      cell.value = cell.dataset.suggested;
      grid.elements.from_suggestions.value = "yes";
      shade(cell);
    }
  });
  grid.addEventListener("keydown", (event) => {
    const step = { Enter: 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
    const place = event.target.closest("td");
    if (!step || !place) return;
    event.preventDefault();
    const column = [...place.closest("tbody").querySelectorAll(`td:nth-child(${place.cellIndex + 1}) input`)];
    const next = column[column.indexOf(event.target) + step];
    next?.focus();
    next?.select();
  });
}
