function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map(row => row.cells[header.cellIndex]);
    const [x, y] = [a, b].map(cell => Number(cell.dataset.value));
    if (isNaN(x) !== isNaN(y)) return isNaN(x) ? 1 : -1;  // dashes stay at the bottom
    if (isNaN(x)) return sign * a.textContent.localeCompare(b.textContent, undefined, {numeric: true});
    return x === y ? 0 : sign * Math.sign(x - y);
  });
  body.append(...rows);
}

// An apostrophe keeps a spreadsheet from running text that starts like a formula.
function cellText(cell) {
  const text = cell.textContent.trim().replace(/\s+/g, " ");
  const isNumber = cell.dataset.value !== undefined;
  return /^[=+\-@]/.test(text) && !isNumber ? "'" + text : text;
}

function tableText(table, separator) {
  const quoted = text => (/[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const line = row => [...row.cells].map(cell => quoted(cellText(cell))).join(separator);
  return [...table.rows].map(line).join("\n") + "\n";
}

function download(address, name) {
  Object.assign(document.createElement("a"), {href: address, download: name}).click();
}

const dialog = document.querySelector("dialog");
const actions = {
  async copy(button) {
    await navigator.clipboard.writeText(tableText(button.closest(".table").querySelector("table"), "\t"));
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  },
  download(button) {
    const holder = button.closest(".table");
    // Excel reads UTF-8 only after a byte-order mark.
    const text = "\ufeff" + tableText(holder.querySelector("table"), ",");
    download(URL.createObjectURL(new Blob([text], {type: "text/csv"})), holder.dataset.name + ".csv");
  },
  save(button) {
    const figure = button.closest("figure");
    download(figure.querySelector("img").src, figure.id + ".png");
  },
  enlarge(element) {
    const {src, alt} = element.closest("figure").querySelector("img");
    dialog.append(Object.assign(new Image(), {src, alt}));
    dialog.showModal();
  },
};

dialog.addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => dialog.querySelector("img").remove());
document.addEventListener("click", ({target}) => {
  if (target.closest("th")) sortBy(target.closest("th"));
  else if (target.dataset.action) actions[target.dataset.action](target);
});
window.addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
