const ANCHOR_MILLISECONDS = 10000;

const findRow = (root, value) => [...root.querySelectorAll("[data-value]")].find((row) => row.dataset.value === value);

// A click changes the height of the content above. Scroll by the same amount, so that the row stays under the pointer.
function anchorRow(root, row) {
  const page = document.querySelector("[data-testid=stMain]");
  const getOffset = (node) => node.getBoundingClientRect().top + page.scrollTop + (node.closest(".rl-scroll")?.scrollTop ?? 0);
  const [value, deadline] = [row.dataset.value, performance.now() + ANCHOR_MILLISECONDS];
  let offset = getOffset(row);
  cancelAnimationFrame(page.anchorFrame);
  (function compensateScroll() {
    const currentRow = root.isConnected && performance.now() < deadline && findRow(root, value);
    page.style.overflowAnchor = currentRow ? "none" : "";
    if (!currentRow) return;
    page.scrollTop += getOffset(currentRow) - offset;
    offset = getOffset(currentRow);
    page.anchorFrame = requestAnimationFrame(compensateScroll);
  })();
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector("#root");
  if (root.renderedHtml !== data.html) {
    const focusedValue = parentElement.activeElement?.dataset.value;
    const scrollTop = root.querySelector(".rl-scroll")?.scrollTop ?? 0;
    root.innerHTML = root.renderedHtml = data.html;
    root.querySelector(".rl-scroll")?.scrollTo(0, focusedValue === undefined ? 0 : scrollTop);
    findRow(root, focusedValue)?.focus({ preventScroll: true });
  }
  root.onclick = (event) => {
    const target = event.target.closest("[data-value]");
    if (!target || String(getSelection())) return;
    if (target.hasAttribute("aria-pressed")) anchorRow(root, target);
    setTriggerValue("clicked", target.dataset.value);
  };
  root.onkeydown = (event) => {
    if (event.key === "Enter" || event.key === " ") {
      event.preventDefault();
      event.target.click();
    }
    const rows = [...root.querySelectorAll("[data-value], summary")].filter((row) => row.checkVisibility());
    const index = rows.indexOf(event.target);
    const nextRow = rows[{ ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: rows.length - 1 }[event.key]];
    if (nextRow) {
      event.preventDefault();
      nextRow.focus();
    }
  };
}
