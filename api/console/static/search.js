// The search form, and the ticks of the alert list.

// "Select all" means all that match, so it must end when a row is left out.
on("change", "input[name=id]", (box) => {
  if (!box.checked) document.querySelector("[data-ticks]").checked = false;
});

// A time without a zone is the reader's own.
on("submit", "form[role=search]", (form) => {
  for (const input of form.querySelectorAll("[name=since], [name=until]")) {
    const [, day, time] = input.value.trim().match(/^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?$/) ?? [];
    const moment = new Date(`${day}T${time ?? "00:00"}`);
    if (day && !isNaN(moment)) input.value = moment.toISOString().replace(".000", "");
  }
});
