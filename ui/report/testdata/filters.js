// Takes each of the steps as a reader would, and notes the rows that can then be seen.
addEventListener("load", () => {
  const one = (selector) => document.querySelector(selector);
  const visible = () => [...document.querySelectorAll(".events li")].filter((row) => row.getClientRects().length > 0);
  const rows = [visible()];
  const openedMs = performance.now();
  const statuses = [one("output").value];
  for (const { Select, Value } of steps) {
    const control = one(Select);
    if (control.form) {
      control.value = Value;
      control.dispatchEvent(new Event("input", { bubbles: true }));
    } else {
      control.dispatchEvent(new MouseEvent("click", { bubbles: true, clientX: control.getBoundingClientRect().right - 1 }));
    }
    rows.push(visible());
    statuses.push(one("output").value);
  }
  const text = (row) => row?.querySelector("span").textContent;
  finish({ Rows: rows.map((shown) => shown.map(text)), Statuses: statuses, Chosen: text(one(".chosen")), OpenedMs: openedMs });
});
