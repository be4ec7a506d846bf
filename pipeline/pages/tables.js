// Sorting and filtering. Without them, every table is still whole.
const leadingNumber = (cell) => parseFloat(cell.textContent.replaceAll(",", ""));

for (const box of document.querySelectorAll(".table")) {
  const body = box.querySelector("tbody");
  const headings = [...box.querySelectorAll("thead th")];

  box.querySelector("input")?.addEventListener("input", (event) => {
    const wanted = event.target.value.trim().toLowerCase();
    for (const row of body.rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
  });

  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const rows = [...body.rows].map((row) => [row, leadingNumber(row.cells[column]), row.cells[column].textContent]);
    // Cells with no figure go last, whichever way the figures run.
    rows.sort(([, a, aText], [, b, bText]) => isNaN(a) - isNaN(b) || sign * (a - b || aText.localeCompare(bText)));
    body.replaceChildren(...rows.map(([row]) => row));
  }));
}
