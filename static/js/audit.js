// The audit log's time filter counts in the viewer's zone, as the times in the list do, unless its address says otherwise.
const form = document.getElementById("event-filters");
const { since, until, tz } = form.elements;

if (!since.value && !until.value) {
  tz.value = form.querySelector("[data-zone]").textContent = Intl.DateTimeFormat().resolvedOptions().timeZone;
}
