// Small additions to pages that all work without it.

const pane = document.getElementById("pane");
const trouble = document.getElementById("trouble");

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.headers["X-CSRFToken"] = document.body.dataset.csrfToken;
});

// The side pane

document.addEventListener("htmx:afterSwap", ({ detail }) => {
  if (detail.target !== pane) return;
  document.querySelector(".menu:popover-open")?.hidePopover();
  if (!pane.open) pane.showModal();
  const problem = pane.querySelector("[role=alert], [aria-invalid=true]");
  problem?.scrollIntoView({ block: "center" });
  const field = pane.querySelector("input[aria-invalid=true]") ?? pane.querySelector(".pane-body > :not(details) input[type=text]:enabled");
  field?.focus({ preventScroll: Boolean(problem) });
});
on("click", "#pane [data-close]", (_, event) => {
  event.preventDefault();
  pane.close();
});
pane?.addEventListener("close", () => {
  pane.replaceChildren();
  delete pane.dataset.typed;
});
on("input", "#pane form", () => (pane.dataset.typed = ""));
pane?.addEventListener("cancel", (event) => {
  // Escape is easily pressed by mistake. Closing a file chooser sends this event too.
  if (event.target === pane && "typed" in pane.dataset && !confirm("Discard what you typed?")) event.preventDefault();
});

// Regions that refresh themselves leave the reader alone.

const isPoll = (element) => element.getAttribute("hx-trigger")?.startsWith("every");

function isInUse(region) {
  const selection = getSelection();
  return (
    region.querySelector(":popover-open, :active, .htmx-request, input:focus, select:focus") ||
    (!selection.isCollapsed && region.contains(selection.anchorNode))
  );
}

document.addEventListener("htmx:beforeRequest", (event) => {
  if (isPoll(event.target) && (document.hidden || pane?.open)) event.preventDefault();
});

const lastAnswer = {};
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const region = detail.target;
  if (!isPoll(detail.requestConfig.elt) || !detail.shouldSwap) return;
  if (isInUse(region) || lastAnswer[region.id] === detail.serverResponse) {
    detail.shouldSwap = false;
    return;
  }
  lastAnswer[region.id] = detail.serverResponse;
  rememberPlace(region);
});

// A swap replaces the elements, so carry over what was unfolded, scrolled or focused.
function rememberPlace(region) {
  const KEPT = "details, .table, .code, a, button";
  const name = (element, index) => `${element.tagName} ${index}`;
  const group = (root) => Object.values(Object.groupBy(root.querySelectorAll(KEPT), (element) => element.tagName));
  const states = new Map();
  for (const elements of group(region)) {
    elements.forEach((element, index) => {
      const { open, scrollLeft, scrollTop } = element;
      const focused = element === document.activeElement && element.outerHTML;
      states.set(name(element, index), { open, scrollLeft, scrollTop, focused });
    });
  }
  const parent = region.parentElement;
  const place = [...parent.children].indexOf(region);
  queueMicrotask(() => {
    for (const elements of group(parent.children[place])) {
      elements.forEach((element, index) => {
        const state = states.get(name(element, index));
        if (!state) return;
        if (state.open !== undefined) element.open = state.open;
        if (state.scrollLeft || state.scrollTop) element.scrollTo(state.scrollLeft, state.scrollTop);
        if (state.focused === element.outerHTML) element.focus({ preventScroll: true });
      });
    }
  });
}

// A failed request is never silent.

function report(message) {
  trouble.textContent = message;
  trouble.togglePopover(false); // showing it anew puts it above an open pane
  trouble.togglePopover(true);
}

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful) trouble.togglePopover(false);
});
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  const answer = new DOMParser().parseFromString(xhr.responseText, "text/html");
  report(answer.querySelector("[data-cause]")?.textContent ?? `The server answered ${xhr.status} ${xhr.statusText}.`);
});
for (const type of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(type, () => report("Formbeat can't be reached. What you see may be out of date."));
}

// Form controls

on("change", "[data-submit-on-change] select", (select) => select.form.requestSubmit());

on("input", ".field", (field) => {
  const stale = (field.closest(".selection") ?? field).querySelectorAll(".field > .field-error");
  stale.forEach((error) => error.remove());
});

on("input", "[data-filter]", (input) => {
  for (const label of input.parentElement.querySelectorAll("label")) {
    label.hidden = !label.textContent.toLowerCase().includes(input.value.toLowerCase());
  }
});
on("keydown", "[data-filter]", (_, event) => event.key === "Enter" && event.preventDefault());

on("click", "[data-add-row]", (button) => {
  const row = button.previousElementSibling.cloneNode(true);
  row.querySelectorAll("input").forEach((input) => (input.value = ""));
  button.before(row);
  row.querySelector("input").focus();
});
on("click", "[data-remove-row]", (button) => {
  const row = button.parentElement;
  if (row.parentElement.querySelectorAll("div").length > 1) row.remove();
  else row.querySelectorAll("input").forEach((input) => (input.value = ""));
});

on("click", "[data-copy]", async (button) => {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text); // the clipboard needs HTTPS; a selection does not
  await navigator.clipboard?.writeText(text.textContent);
  button.lastElementChild.textContent = navigator.clipboard ? "Copied" : "Selected";
});

// Whatever scrolls sideways opens on the part that matters: the current tab, or a graph's failure.

for (const element of document.querySelectorAll(".tabs [aria-current=page], [data-focus]")) {
  const scroller = element.closest(".tabs, .canvas");
  const [inner, outer] = [element, scroller].map((each) => each.getBoundingClientRect());
  scroller.scrollBy(inner.left - outer.left - (outer.width - inner.width) / 2, inner.top - outer.top - outer.height / 2);
}
