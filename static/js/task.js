// Deleting a task wakes its own page, which would find it gone and reload before it had moved on to the list.
const task = document.getElementById("task");
const source = task.dataset.src;

task.addEventListener("htmx:beforeRequest", ({ target }) => target.id === "delete" && delete task.dataset.src);
task.addEventListener("htmx:afterRequest", ({ target, detail: { xhr } }) => {
  if (target.id === "delete" && xhr.status !== 200) task.dataset.src = source;
});
