// The controls of the settings forms. `on` comes from console.js.

const SIMPLE_CRON = /^(\d{1,2}) (\d{1,2}) \* \* (\*|[0-7](?:[,-][0-7])*)$/;

function daysIn(field) {
  return field.replace("*", "0-6").split(",").flatMap((part) => {
    const [first, last = first] = part.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => String((first + index) % 7));
  });
}

function showCron(picker) {
  const [, minute, hour, days] = document.getElementById(picker.dataset.writes).value.trim().match(SIMPLE_CRON) ?? [];
  for (const box of picker.querySelectorAll("[type=checkbox]")) box.checked = !!days && daysIn(days).includes(box.value);
  picker.querySelector("[type=time]").value = days ? `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}` : "";
}

function writeCron(picker) {
  const days = [...picker.querySelectorAll(":checked")].map((box) => box.value);
  const [hour, minute] = (picker.querySelector("[type=time]").value || "00:00").split(":").map(Number);
  const weekdays = days.length % 7 ? days.join(",") : "*";
  document.getElementById(picker.dataset.writes).value = `${minute} ${hour} * * ${weekdays}`;
}

function prepareControls() {
  for (const input of document.querySelectorAll("[data-own-zone]")) {
    input.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
    delete input.dataset.ownZone;
  }
  document.querySelectorAll("[data-writes]").forEach(showCron);
}

function noteEdit() {
  for (const button of document.querySelectorAll("[data-once-edited]")) button.textContent = button.dataset.onceEdited;
  const backtest = document.getElementById("backtest");
  if (backtest?.matches(".htmx-request, :has(dl, .notice)")) {
    htmx.trigger("#run-backtest", "htmx:abort");
    backtest.textContent = backtest.dataset.outdated;
  }
}

on("input", "#item", noteEdit);

on("input", ".field", (field, { target }) => {
  const picker = field.querySelector(":scope > [data-writes]");
  if (picker) (picker.contains(target) ? writeCron : showCron)(picker);
  // A value, "Off" and the other switches exclude each other.
  for (const box of field.querySelectorAll(":scope > .switches input")) box.checked &&= box === target;
});

document.addEventListener("htmx:afterSettle", ({ target, detail }) => {
  if (target.id === "fields") prepareControls();
  const verb = detail.requestConfig?.elt.dataset.verb;
  if (verb) noteEdit();
  if (verb === "add") [...target.querySelectorAll(":scope > .entry")].at(-1)?.querySelector("input:not([type=hidden]), select, textarea")?.focus();
});

prepareControls();

if (document.getElementById("refusal")) {
  // Reloading then shows what is saved, and does not post the refused form again.
  history.replaceState(null, "", location.href);
  (document.querySelector("#item [aria-invalid]") ?? document.getElementById("refusal")).focus();
}
