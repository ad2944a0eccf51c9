// Two of the widgets that Django's admin builds in the browser lack what a screen reader needs.

new MutationObserver(() => {
  for (const part of document.querySelectorAll(".select2 :is([role=combobox], [role=textbox])")) {
    part.removeAttribute("aria-labelledby");
    part.ariaLabel = part.closest(".select2").previousElementSibling.labels[0].textContent;
  }
  for (const icon of document.querySelectorAll(".search-label-icon")) icon.role = "img";
}).observe(document, { childList: true, subtree: true });
