// A classic script, so that the theme is set before anything is painted.
(() => {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const root = document.documentElement;
  const apply = () => {
    root.dataset.bsTheme = localStorage.getItem("theme") ?? systemTheme();
    root.classList.toggle("dark-mode", root.dataset.bsTheme === "dark"); // Swagger UI's switch.
  };

  apply();
  system.addEventListener("change", apply);
  addEventListener("storage", apply);
  addEventListener("click", (event) => {
    if (!event.target.closest("[data-toggle-theme]")) return;
    const next = root.dataset.bsTheme === "dark" ? "light" : "dark";
    // Toggling back to the system's theme means following the system again.
    if (next === systemTheme()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", next);
    apply();
  });
})();
