// Filters each timeline's log. It only hides and shows rows, so a logged line is never read as markup.
for (const timeline of document.querySelectorAll(".timeline")) {
  const pageSize = 500; // rows, since laying out many thousands is slow
  const [form, list, earlier, later] = [".filters", ".events", ".earlier", ".later"].map((s) => timeline.querySelector(s));
  const { search, node, lines } = form.elements;
  const rows = [...list.children];
  const lanes = [...timeline.querySelectorAll(".node-lane")];
  const isGap = (row) => row.classList.contains("is-cut");
  const count = (some) => some.filter((row) => !isGap(row)).length.toLocaleString("en");
  let texts, matches, from, to;

  const show = (start, end) => {
    [from, to] = [Math.max(start, 0), end];
    const shown = new Set(matches.slice(from, to));
    for (const row of rows) row.hidden = !shown.has(row);
    earlier.hidden = from === 0;
    later.hidden = to >= matches.length;
  };

  const filter = () => {
    const wanted = search.value.toLowerCase();
    const brief = lines.value === "key" && !wanted;
    if (wanted) texts ??= rows.map((row) => row.querySelector("span").textContent.toLowerCase());
    // A node's lines keep the rows of the whole cluster between them.
    matches = rows.filter((row, i) =>
      (!brief || row.classList.contains("is-key")) &&
      (!node.value || !row.dataset.node || row.dataset.node === node.value) &&
      (!wanted || !isGap(row) && texts[i].includes(wanted)));
    list.classList.toggle("brief", brief);
    lines.disabled = wanted !== "";
    for (const lane of lanes) lane.classList.toggle("dimmed", node.value !== "" && lane.dataset.node !== node.value);
    form.querySelector("output").value = `${count(matches)} of ${count(rows)} lines`;
    show(0, pageSize);
  };

  // jump scrolls to the row that is nearest to a place on the lanes, among the node's own if it has any.
  const jump = (name, x) => {
    const own = matches.filter((row) => row.dataset.node === name);
    const distance = (row) => Math.abs(row.dataset.x - x);
    const nearest = (own.length ? own : matches).reduce((a, b) => (distance(b) < distance(a) ? b : a), own[0] ?? matches[0]);
    if (!nearest) return;
    const index = matches.indexOf(nearest);
    if (nearest.hidden) show(index - pageSize / 2, index + pageSize / 2);
    list.querySelector(".chosen")?.classList.remove("chosen");
    nearest.classList.add("chosen");
    nearest.scrollIntoView({ block: "center" });
  };

  for (const lane of lanes) {
    const track = lane.querySelector(".track");
    track.addEventListener("click", (click) => {
      const box = track.getBoundingClientRect();
      jump(lane.dataset.node, (100 * (click.clientX - box.left)) / box.width);
    });
  }
  earlier.addEventListener("click", () => show(from - pageSize, to));
  later.addEventListener("click", () => show(from, to + pageSize));
  form.addEventListener("input", filter);
  form.addEventListener("submit", (submit) => submit.preventDefault());
  form.hidden = false;
  filter();
}
