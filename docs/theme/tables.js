// On a phone, site.css shows each row of a table as a block. A cell then needs its column's name.
for (const table of document.querySelectorAll('.md-typeset table')) {
  const names = [...table.rows[0].cells].map((cell) => cell.textContent);
  for (const cell of table.querySelectorAll('td')) cell.dataset.column = names[cell.cellIndex];
}
