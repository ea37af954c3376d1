// The terminal's colours, which follow the page's theme.

const NAMES = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
const PALETTES = {
  light: {
    normal: ["#1f2126", "#c02b2b", "#17753f", "#935600", "#2f5fd0", "#8a3fc2", "#0f7583", "#c3c7ce"],
    bright: ["#646a75", "#dc4444", "#1f9150", "#b06f00", "#4a7be8", "#a35ad9", "#148c9c", "#ffffff"],
    selectionBackground: "#2f5fd040",
  },
  dark: {
    normal: ["#25272c", "#f07171", "#5cc88a", "#e9b454", "#6f9bf5", "#c39bf2", "#58c5d3", "#c9ccd2"],
    bright: ["#7d838e", "#ff9a9a", "#86e0ab", "#f7d08a", "#9dbbfa", "#d9bcfa", "#8adde8", "#ffffff"],
    selectionBackground: "#86a9f750",
  },
};

export function followTheme(term, box) {
  const root = document.documentElement;
  const apply = () => {
    const { normal, bright, selectionBackground } = PALETTES[root.dataset.bsTheme] ?? PALETTES.light;
    const { color, backgroundColor } = getComputedStyle(box);
    const theme = { foreground: color, cursor: color, background: backgroundColor, cursorAccent: backgroundColor, selectionBackground };
    NAMES.forEach((name, index) => {
      theme[name] = normal[index];
      theme[`bright${name[0].toUpperCase()}${name.slice(1)}`] = bright[index];
    });
    term.options.theme = theme;
  };
  apply();
  new MutationObserver(apply).observe(root, { attributeFilter: ["data-bs-theme"] });
}
