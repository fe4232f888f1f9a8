// Shows every time in the reader's time zone, and names that zone.

function localText(moment, precision) {
  const today = new Date();
  const options = { hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZoneName: "short" };
  if (precision === "second") options.second = "2-digit";
  if (precision === "second" || moment.toDateString() !== today.toDateString()) {
    Object.assign(options, { month: "short", day: "numeric" });
  }
  if (moment.getFullYear() !== today.getFullYear()) options.year = "numeric";
  return moment.toLocaleString(undefined, options);
}

function convertTimes() {
  for (const time of document.querySelectorAll("time[data-precision]")) {
    time.textContent = localText(new Date(time.dateTime), time.dataset.precision);
    delete time.dataset.precision;
  }
}

for (const name of ["htmx:afterSwap", "htmx:oobAfterSwap"]) document.addEventListener(name, convertTimes);
convertTimes();
