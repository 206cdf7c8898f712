// The tables that add up the flame graph's samples. One shows at a time, for the graph's measure.

const GROUPINGS_KEY = 'rows';
const GROUPINGS_SORT = `${GROUPINGS_KEY}.sort`;

/** @param {Section} section @param {number} limit @param {FlamePanel} flame @returns {HTMLElement} */
function groupingsPanel(section, limit, flame) {
  const titles = [...new Set(section.tables.map((table) => table.title))];
  if (flame.stacks.count > 1) titles.splice(1, 0, 'Methods');
  const tabs = new Choice('Group by', 'by', titles, Math.max(titles.indexOf(section.tab ?? ''), 0), {[GROUPINGS_SORT]: ''});

  /** @returns {Table} */
  const chosenTable = () => {
    const {measure} = flame;
    const title = titles[tabs.index];
    if (title === 'Methods') return methodsTable(flame.stacks, measure, flame.quantityOfPart());
    const table = section.tables.find((each) => each.title === title && each.samples === measure.samples);
    if (!table) return {title, columns: [], rows: [], sort: -1, note: 'This table needs stacks, and the objects have none.'};
    return {...table, sort: table.columns.findIndex((column) => column.name === measure.quantity.name)};
  };

  const view = new TableView(GROUPINGS_KEY, limit, ['measure', 'by'], chosenTable, flame.findRow.bind(flame));
  return element('div', {class: 'panel'},
                 element('div', {class: 'controls'}, flame.measureChoice().element, tabs.element, view.filterField()),
                 view.element);
}
