// The cells that a spreadsheet puts on the clipboard: tabs between them, and a line for each row.

// A cell that holds a tab or a line break comes in double quotes, with its own quotes doubled.
const CELL = /(?:"((?:[^"]|"")*)"|([^\t\n]*))(\t|\n|$)/y;

export function pastedCells(clipboard) {
  const text = clipboard.replace(/\r\n?/g, "\n").replace(/\n$/, "");
  const rows = [[]];
  for (let at = 0, end = "\t"; end; ) {
    CELL.lastIndex = at;
    const [, quoted, plain] = CELL.exec(text);
    const isWrapped = quoted !== undefined && /[\t\n]/.test(quoted);
    const cell = plain ?? (isWrapped ? quoted.replaceAll('""', '"') : `"${quoted}"`);
    at += plain?.length ?? quoted.length + 2;
    end = text[at++];
    rows.at(-1).push(cell);
    if (end === "\n") rows.push([]);
  }
  return rows;
}
