// Live refresh that pauses while the user is busy, and small page helpers.

const POINTER_RESTS_MS = 1500;
const SUBMIT_TAKES_MS = 30000;
const TOAST_MS = 6000;
let pointerMovedAt = -Infinity;
let toastTimer;
let submittedAt = -Infinity;

function on(name, selector, handle) {
  document.addEventListener(name, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

function toast(text, lasting = false) {
  const box = document.getElementById("toast");
  if (!box) return;
  clearTimeout(toastTimer);
  box.textContent = text;
  box.dataset.lasting = lasting;
  if (!lasting) toastTimer = setTimeout(() => (box.textContent = ""), TOAST_MS);
}

function isInUse(region) {
  const selection = getSelection();
  const hasTyping = [...region.querySelectorAll("input[name=note]")].some((input) => input.value);
  const isAimedAt = region.matches(":hover") && performance.now() - pointerMovedAt < POINTER_RESTS_MS;
  return (
    hasTyping ||
    isAimedAt ||
    region.querySelector(":focus-visible, input[name=id]:checked, details[open]") !== null ||
    (!selection.isCollapsed && region.contains(selection.anchorNode))
  );
}

function rememberTyping(form) {
  const typed = [...form.querySelectorAll("input, select, textarea")]
    .filter((input) => input.name && !["hidden", "password"].includes(input.type))
    .map((input) => [input.name, input.value, input.checked]);
  sessionStorage.setItem("typed", JSON.stringify({ action: form.getAttribute("action"), typed }));
}

// A small form that is refused leads back to its page, with #refused=FIELD.
function restoreRefusedForm() {
  const { action, typed } = JSON.parse(sessionStorage.getItem("typed") ?? "{}");
  sessionStorage.removeItem("typed");
  const refused = new URLSearchParams(location.hash.slice(1)).get("refused");
  if (refused === null) return;
  history.replaceState(null, "", location.pathname + location.search);
  const form = [...document.forms].find((one) => one.getAttribute("action") === action);
  const notice = document.querySelector("main > [role=alert].notice");
  if (!form || !notice) return;
  for (const [name, value, checked] of typed) Object.assign(form.elements[name] ?? {}, { value, checked });
  const input = form.querySelector(`[name="${CSS.escape(refused)}"]:not([type=hidden])`);
  if (!input) return;
  for (const details of document.querySelectorAll("details")) details.open ||= details.contains(input);
  Object.assign(notice, { id: "problem", className: "problem small" });
  (input.closest("label") ?? input).after(notice);
  input.setAttribute("aria-invalid", "true");
  input.setAttribute("aria-describedby", notice.id);
  input.focus();
}

function showCountInTitle() {
  const count = document.getElementById("count-alerts");
  const title = document.title.replace(/^\(\d+\+?\) /, "");
  if (count) document.title = count.hidden ? title : `(${count.textContent}) ${title}`;
}

addEventListener("pointermove", () => (pointerMovedAt = performance.now()));

// Checked twice: the user may start typing while the request is in flight.
for (const name of ["htmx:beforeRequest", "htmx:beforeSwap"]) {
  document.addEventListener(name, (event) => {
    const region = event.detail.target;
    if (!region.matches("[data-live]")) return;
    // A refresh would renew the forms, and a second press would then count as a new action.
    const isPaused = performance.now() - submittedAt < SUBMIT_TAKES_MS || document.hidden || isInUse(region);
    region.classList.toggle("is-paused", isPaused);
    if (isPaused) event.preventDefault();
  });
}

document.addEventListener("htmx:beforeSwap", (event) => {
  event.detail.ignoreTitle = true;
});

document.addEventListener("htmx:afterRequest", (event) => {
  // A page that has stopped refreshing must not look as if there were no new alerts.
  const { successful, xhr, elt } = event.detail;
  const wasReplacedByTyping = xhr.status === 0 && !elt.matches("[data-poll]");
  if (successful && document.getElementById("toast").dataset.lasting === "true") toast("");
  if (!successful && !wasReplacedByTyping) toast("Tocsin is not answering, so this page may be out of date.", true);
  showCountInTitle();
});

restoreRefusedForm();

on("click", "[data-reason]", (button) => toast(button.dataset.reason));

on("click", ".menu", (button) => {
  button.ariaExpanded = button.ariaExpanded !== "true";
});

on("click", ".theme", () => {
  const root = document.documentElement;
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || usual) === "dark" ? "light" : "dark";
  root.dataset.theme = next === usual ? "" : next;
  localStorage.setItem("theme", root.dataset.theme);
});

on("click", "[data-copy]", async (button) => {
  const block = button.previousElementSibling;
  getSelection().selectAllChildren(block);
  // The clipboard is not offered to a page on plain http.
  const isCopied = await navigator.clipboard?.writeText(block.textContent).then(() => true, () => false);
  toast(isCopied ? "Copied." : "It is selected. Copy it as usual.");
});

on("click", "[data-fills]", (button) => {
  document.getElementById(button.dataset.fills).value = button.textContent;
});

on("change", "[data-ticks]", (all) => {
  for (const box of document.querySelectorAll(`input[form=${all.dataset.ticks}]`)) box.checked = all.checked;
});

on("submit", "form", (form, event) => {
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) event.preventDefault();
  if (!event.defaultPrevented) submittedAt = performance.now();
  // The form for a secret's value is never kept in the browser.
  if (form.id !== "item" && !form.elements.value) rememberTyping(form);
  for (const offset of form.querySelectorAll("[data-offset-of]")) {
    // That day's own offset, which may not be today's.
    const day = new Date(document.getElementById(offset.dataset.offsetOf).value || Date.now());
    const minutes = Math.abs(day.getTimezoneOffset());
    const digits = [Math.floor(minutes / 60), minutes % 60].map((part) => String(part).padStart(2, "0"));
    offset.value = (day.getTimezoneOffset() > 0 ? "-" : "+") + digits.join(":");
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[role=search] input:not([type=hidden])");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
