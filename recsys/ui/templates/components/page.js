// Streamlit adds a history entry for each change of the query, which would trap the back button.
history.pushState = (state, title, url) => {
  const isSamePage = new URL(url, location).pathname === location.pathname;
  History.prototype[isSamePage ? "replaceState" : "pushState"].call(history, state, title, url);
};

// A text area submits only on blur or Ctrl+Enter, so a reload would discard its text. Submit at each pause instead.
document.oninput = ({ target }) => {
  if (target.tagName !== "TEXTAREA" || target.closest("[data-testid=stForm]")) return;
  const submitEvent = new KeyboardEvent("keydown", { key: "Enter", ctrlKey: true, bubbles: true });
  clearTimeout(target.submitTimer);
  target.submitTimer = setTimeout(() => target.dispatchEvent(submitEvent), 500);
};

// Streamlit puts an open menu at the end of the page. Make Tab cycle through the menu and its button.
document.onkeydown = (event) => {
  const menu = [...document.querySelectorAll("[data-testid=stPopoverBody]")].find((body) => body.checkVisibility());
  const menuButton = document.querySelector("[data-testid=stPopoverButton][aria-expanded=true]");
  if (event.key !== "Tab" || !menu || !menuButton) return;
  // While the focus is outside, the menu's controls store their tab index in `data-tabindex`.
  const isTabbable = (control) => (control.tabIndex >= 0 || "tabindex" in control.dataset) && control.checkVisibility();
  const tabStops = [menuButton, ...[...menu.querySelectorAll(":is(button, input, textarea):enabled")].filter(isTabbable)];
  const index = tabStops.indexOf(document.activeElement);
  if (index === -1) return;
  event.preventDefault();
  tabStops.at((index + (event.shiftKey ? -1 : 1)) % tabStops.length).focus();
  // Closing the menu would lose the focus, so return it to the button.
  new MutationObserver((_, observer) => {
    observer.disconnect();
    if (menu.contains(document.activeElement) || document.activeElement === document.body) menuButton.focus();
  }).observe(menuButton, { attributeFilter: ["aria-expanded"] });
};
