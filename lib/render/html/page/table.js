// Sortable tables. Only the rows that were asked for become elements.

const USUAL_ROWS = 15;
const MORE_ROWS = 200;
const MAX_CELL_LENGTH = 400;
/** Follows a column's name in the address. */
const ASCENDING = '.up';

/** @typedef {(table: Table, row: Cell[]) => void} RowFinder */

/** @param {Cell} a @param {Cell} b @returns {number} */
function compareCells(a, b) {
  const [left, right] = [a ?? -Infinity, b ?? -Infinity];
  return Number(left > right) - Number(left < right);
}

class TableView {
  /**
   * @param {string} key What its keys in the address begin with.
   * @param {number} firstLimit
   * @param {string[]} sourceKeys The keys of the address on which `source` depends.
   * @param {() => Table} source
   * @param {RowFinder} [find]
   */
  constructor(key, firstLimit, sourceKeys, source, find) {
    this.sortKey = `${key}.sort`;
    this.filterKey = `${key}.filter`;
    this.limit = firstLimit;
    this.find = find;
    this.hasFilter = false;
    /** @type {Table} */
    this.table = {title: '', columns: [], rows: [], sort: -1};
    this.rows = this.table.rows;
    this.sort = -1;
    this.descending = true;

    this.head = element('tr');
    this.body = element('tbody');
    this.grid = element('table', {}, element('thead', {}, this.head), this.body);
    this.more = button('', () => this.showMore());
    this.more.className = 'more';
    this.note = element('p', {class: 'note'});
    this.element = element('div', {}, this.grid, this.more, this.note);

    address.follow(sourceKeys, this.element, () => {
      this.limit = firstLimit;
      this.setTable(source());
    });
    address.follow([...sourceKeys, this.sortKey], this.element, () => this.arrange());
    address.follow([...sourceKeys, this.sortKey, this.filterKey], this.element, () => this.render());
    addEventListener('resize', () => this.fit());
  }

  /** @returns {HTMLInputElement} */
  filterField() {
    this.hasFilter = true;
    return searchField('Filter rows', this.filterKey);
  }

  /** @param {Table} table */
  setTable(table) {
    this.table = table;
    this.grid.hidden = !table.columns.length;
    this.grid.setAttribute('aria-label', table.title);
    this.head.replaceChildren(...table.columns.map((column, index) =>
      element('th', {scope: 'col', class: column.unit === 'text' ? '' : 'number'},
              button(column.name, () => this.sortBy(index)))));
    const hint = table.grouping && 'Click a row to see its stacks in the flame graph.';
    this.note.textContent = [table.note, hint].filter(Boolean).join(' ');
  }

  /** @param {number} index */
  sortBy(index) {
    const {name, unit} = this.table.columns[index];
    const descending = index === this.sort ? !this.descending : unit !== 'text';
    address.change({[this.sortKey]: slug(name) + (descending ? '' : ASCENDING)});
  }

  arrange() {
    const wanted = address.get(this.sortKey);
    const chosen = this.table.columns.findIndex(({name}) => [slug(name), slug(name) + ASCENDING].includes(wanted));
    this.sort = chosen < 0 ? this.table.sort : chosen;
    this.descending = chosen < 0 || !wanted.endsWith(ASCENDING);
    const sign = this.descending ? -1 : 1;
    this.rows = [...this.table.rows].sort((a, b) => sign * compareCells(a[this.sort], b[this.sort]));
    [...this.head.cells].forEach((heading, index) => {
      const order = this.descending ? 'descending' : 'ascending';
      heading.setAttribute('aria-sort', index === this.sort ? order : 'none');
    });
  }

  render() {
    const query = this.hasFilter ? queryOf(this.filterKey) : '';
    const rows = this.rows.filter((row) =>
      !query || row.some((cell) => typeof cell === 'string' && cell.toLowerCase().includes(query)));
    const largest = rows.reduce((most, row) => Math.max(most, Number(row[this.sort]) || 0), 0);
    this.body.replaceChildren();
    rows.slice(0, this.limit).forEach((row, index) => this.appendRow(row, largest, index === 0));
    if (!rows.length) {
      const span = {colspan: String(this.table.columns.length)};
      this.body.append(element('tr', {}, element('td', span, query ? 'No row matches.' : 'None.')));
    }
    this.more.hidden = rows.length <= this.limit;
    this.more.textContent = `Show more of the ${COUNT_FORMAT.format(rows.length)} rows`;
    this.fit();
  }

  /** The button moves far down or goes away, so the first new row takes the focus. */
  showMore() {
    const first = this.body.rows.length;
    this.limit += MORE_ROWS;
    this.render();
    const line = this.body.rows[first];
    if (line.className !== 'opens') line.tabIndex = -1;
    line.focus();
  }

  /** Where the columns do not fit side by side, each row has its names above its figures. */
  fit() {
    this.grid.classList.remove('stacked');
    this.grid.classList.toggle('stacked', this.grid.offsetWidth > this.element.offsetWidth);
  }

  /** @param {Cell[]} row @param {number} largest @param {boolean} isFirst */
  appendRow(row, largest, isFirst) {
    const {columns} = this.table;
    const texts = columns.map((column, index) => formatValue(row[index], column));
    const cells = columns.map((column, index) => {
      const cell = element('td', {}, abridged(texts[index]));
      if (column.unit === 'text') return cell;
      cell.className = index === this.sort ? 'number bar' : 'number';
      cell.dataset.name = column.name;
      return cell;
    });
    const line = element('tr', {}, ...cells);
    line.style.setProperty('--share', `${largest ? (100 * Number(row[this.sort])) / largest : 0}%`);
    this.body.append(line);

    const text = row[columns.length];
    if (text) {
      const details = element('tr', {class: 'details'},
                              element('td', {colspan: String(columns.length)}, String(text)));
      details.hidden = !isFirst;
      this.body.append(details);
      onActivate(line, () => { details.hidden = !details.hidden; });
    } else if (this.table.grouping) {
      onActivate(line, () => this.find?.(this.table, row));
    } else if (texts.some((each) => each.length > MAX_CELL_LENGTH)) {
      let isWhole = false;
      line.title = 'Click to see the whole text';
      onActivate(line, () => {
        isWhole = !isWhole;
        cells.forEach((cell, index) => { cell.textContent = isWhole ? texts[index] : abridged(texts[index]); });
      });
    }
  }
}

/**
 * A long statement says most at its end, after the list of columns.
 * @param {string} text
 * @returns {string}
 */
function abridged(text) {
  if (text.length <= MAX_CELL_LENGTH) return text;
  return `${text.slice(0, MAX_CELL_LENGTH / 4)} [\u2026] ${text.slice(-MAX_CELL_LENGTH / 2)}`;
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
  if (rows.length > 1 || columns.some((column) => column.unit === 'text')) return undefined;
  const list = factList(columns.map((column, index) => [column.name, formatValue(rows[0][index], column)]));
  list.setAttribute('aria-label', title);
  return element('div', {}, list, element('p', {class: 'note'}, note ?? ''));
}

/** @param {Table} table @param {Section} section @param {number} limit @returns {HTMLElement} */
function tablePanel(table, section, limit) {
  const heading = table.title === section.title ? '' : element('h3', {}, table.title);
  const totals = totalsList(table);
  if (totals) return element('div', {class: 'panel'}, heading, totals);
  const view = new TableView(slug(table.title), limit, [], () => table);
  const filter = table.rows.length > 1 ? view.filterField() : '';
  return element('div', {class: 'panel'}, element('div', {class: 'controls'}, heading, filter), view.element);
}
