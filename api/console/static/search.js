// The search form, and the ticks of the alert list.

// "Select all" means all that match, on any page, without the rows that are then unticked.
function showSelection() {
  const form = document.getElementById("several");
  const all = form.elements.all;
  const rows = [...document.querySelectorAll("input[form=several][name=id]")];
  const leftOut = all.checked ? rows.filter((row) => !row.checked) : [];
  const count = all.checked ? all.dataset.count - leftOut.length : rows.filter((row) => row.checked).length;
  all.checked &&= count > 0;
  all.indeterminate = all.checked && leftOut.length > 0;
  for (const old of form.querySelectorAll("[name=left_out]")) old.remove();
  for (const { value } of leftOut) {
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "left_out", value }));
  }
  document.getElementById("selected").textContent = `${count.toLocaleString("en")} selected.`;
}

// Both wait until the boxes have changed.
on("change", "input[form=several]", () => setTimeout(showSelection));
on("reset", "#several", () => setTimeout(showSelection));

// A time without a zone is the reader's own.
on("submit", "form[role=search]", (form) => {
  for (const input of form.querySelectorAll("[name=since], [name=until]")) {
    const [, day, time] = input.value.trim().match(/^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?$/) ?? [];
    const moment = new Date(`${day}T${time ?? "00:00"}`);
    if (day && !isNaN(moment)) input.value = moment.toISOString().replace(".000", "");
  }
});
