// Sortable tables. Only the rows that were asked for become elements.

const USUAL_ROWS = 15;
const MORE_ROWS = 200;

/** @typedef {(table: Table, row: Cell[]) => void} RowFinder */

/** @param {Cell} a @param {Cell} b @returns {number} */
function compareCells(a, b) {
  const [left, right] = [a ?? -Infinity, b ?? -Infinity];
  return Number(left > right) - Number(left < right);
}

class TableView {
  /** @param {Table} table @param {number} limit @param {RowFinder} [find] */
  constructor(table, limit, find) {
    this.table = table;
    this.limit = limit;
    this.find = table.grouping ? find : undefined;
    this.rows = table.rows;
    this.query = '';
    this.sort = table.sort;
    this.descending = true;

    this.headings = table.columns.map((column, index) =>
      element('th', {scope: 'col', class: column.unit === 'text' ? '' : 'number'},
              button(column.name, () => this.sortBy(index))));
    this.body = element('tbody');
    this.more = button('', () => {
      this.limit += MORE_ROWS;
      this.render();
    });
    this.more.className = 'more';
    const head = element('thead', {}, element('tr', {}, ...this.headings));
    const notes = [table.note, this.find && 'Click a row to see its stacks in the flame graph.'];
    this.element = element('div', {},
      element('div', {class: 'scroller'}, element('table', {'aria-label': table.title}, head, this.body)),
      this.more, element('p', {class: 'note'}, notes.filter(Boolean).join(' ')));
    this.arrange();
  }

  /** @param {number} index */
  sortBy(index) {
    this.descending = index === this.sort ? !this.descending : this.table.columns[index].unit !== 'text';
    this.sort = index;
    this.arrange();
  }

  arrange() {
    const sign = this.descending ? -1 : 1;
    this.rows = [...this.table.rows].sort((a, b) => sign * compareCells(a[this.sort], b[this.sort]));
    this.render();
  }

  /** @param {string} query */
  filter(query) {
    this.query = query;
    this.render();
  }

  render() {
    const rows = this.rows.filter((row) =>
      !this.query || row.some((cell) => typeof cell === 'string' && cell.toLowerCase().includes(this.query)));
    const largest = rows.reduce((most, row) => Math.max(most, Number(row[this.sort]) || 0), 0);
    this.headings.forEach((heading, index) => {
      const order = this.descending ? 'descending' : 'ascending';
      heading.setAttribute('aria-sort', index === this.sort ? order : 'none');
    });
    this.body.replaceChildren();
    rows.slice(0, this.limit).forEach((row, index) => this.appendRow(row, largest, index === 0));
    if (!rows.length) {
      const span = {colspan: String(this.headings.length)};
      this.body.append(element('tr', {}, element('td', span, this.query ? 'No row matches.' : 'None.')));
    }
    this.more.hidden = rows.length <= this.limit;
    this.more.textContent = `Show more of the ${COUNT_FORMAT.format(rows.length)} rows`;
  }

  /** @param {Cell[]} row @param {number} largest @param {boolean} isFirst */
  appendRow(row, largest, isFirst) {
    const {columns} = this.table;
    const line = element('tr', {}, ...columns.map((column, index) => {
      const cell = element('td', {}, formatValue(row[index], column));
      if (column.unit !== 'text') cell.className = index === this.sort ? 'number bar' : 'number';
      return cell;
    }));
    line.style.setProperty('--share', `${largest ? (100 * Number(row[this.sort])) / largest : 0}%`);
    this.body.append(line);

    const text = row[columns.length];
    if (text) {
      const details = element('tr', {class: 'details'},
                              element('td', {colspan: String(columns.length)}, String(text)));
      details.hidden = !isFirst;
      this.body.append(details);
      onActivate(line, () => { details.hidden = !details.hidden; });
    } else if (this.find) {
      onActivate(line, () => this.find?.(this.table, row));
    }
  }
}

/** @param {HTMLElement} line @param {() => void} action */
function onActivate(line, action) {
  line.className = 'opens';
  line.tabIndex = 0;
  line.addEventListener('keydown', (event) => event.key === 'Enter' && action());
  // Selecting a path to copy it ends in a click too.
  line.addEventListener('click', () => getSelection()?.toString() || action());
}

/**
 * A single row of figures reads better as a list, which can wrap.
 * @param {Table} table
 * @returns {HTMLElement | undefined}
 */
function totalsList({title, columns, rows, note}) {
  if (rows.length !== 1 || columns.some((column) => column.unit === 'text')) return undefined;
  const list = factList(columns.map((column, index) => [column.name, formatValue(rows[0][index], column)]));
  list.setAttribute('aria-label', title);
  return element('div', {}, list, element('p', {class: 'note'}, note ?? ''));
}

/** @param {Section} section @param {number} limit @param {RowFinder} [find] @returns {HTMLElement[]} */
function sectionPanels(section, limit, find) {
  if (section.tab === undefined) {
    return section.tables.map((table) => element('div', {class: 'panel'},
      table.title === section.title ? '' : element('h3', {}, table.title),
      totalsList(table) ?? new TableView(table, limit, find).element));
  }
  const views = section.tables.map((table) => new TableView(table, limit, find));
  const showChosen = () => views.forEach((view, index) => { view.element.hidden = index !== tabs.index; });
  const tabs = new Choice('Group by', section.tables.map((table) => table.title), section.tab, showChosen);
  showChosen();
  const search = searchField('Filter rows', (query) => views.forEach((view) => view.filter(query)));
  return [element('div', {class: 'panel'}, element('div', {class: 'controls'}, tabs.element, search),
                  ...views.map((view) => view.element))];
}
