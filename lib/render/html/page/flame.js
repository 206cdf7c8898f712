// The flame graph with its controls.

/** @type {Record<string, string>} */
const KIND_NAMES = {
  app: 'your code', gem: 'gems', stdlib: 'standard library', native: 'C', object: 'the objects, by class and line',
};

class FlamePanel {
  /** @param {FlameData} data */
  constructor(data) {
    this.stacks = new Stacks(data);
    this.query = '';
    /** @type {SampleFilter | undefined} */
    this.filter = undefined;

    const rebuild = () => this.rebuild();
    this.measures = new Choice('Measure', data.measures.map((each) => each.quantity.name), data.measure, rebuild);
    this.details = new Choice('Detail', ['Your code', 'All methods', 'All lines'],
                              this.stacks.isWorthFolding() ? DETAIL.yourCode : DETAIL.methods, rebuild);
    this.view = new FlameCanvas(this.buildTree(), (box) => this.describe(box).join('\n'), () => this.showStatus());
    this.zoomOut = button('Zoom out', () => this.view.zoom(this.view.tree.root));
    this.chip = button('', () => this.showOnly('', undefined));
    this.chip.className = 'chip';
    this.chip.hidden = true;
    this.found = element('output');
    this.status = element('p', {class: 'status', 'aria-live': 'polite'});
    this.note = element('p', {class: 'note'});

    const search = searchField('Search methods, classes, files', (query) => this.search(query));
    const kinds = Object.keys(KIND_NAMES).filter((kind) => this.stacks.frames.some((frame) => frame.kind === kind));
    this.element = element('div', {class: 'panel'},
      element('div', {class: 'controls'},
              this.measures.element, this.details.element, this.zoomOut, search, this.found, this.chip),
      this.view.element, this.view.tooltip, this.status,
      element('ul', {class: 'legend'}, ...kinds.map((kind) => legendItem(`--box-${kind}`, KIND_NAMES[kind]))),
      this.note);
  }

  /** Call it once the element is in the document. */
  start() {
    this.view.show(this.view.tree);
  }

  /** @returns {Measure} */
  get measure() {
    return this.stacks.data.measures[this.measures.index];
  }

  /** @returns {FlameTree} */
  buildTree() {
    return new FlameTree(this.stacks, this.measure, this.details.index, this.filter);
  }

  rebuild() {
    this.view.show(this.buildTree());
    if (this.query) this.search(this.query);
  }

  /** @param {string} query */
  search(query) {
    const {tree} = this.view;
    const total = tree.search(query);
    const share = `${formatValue(total, this.quantityOfPart())} (${formatShare(total, tree.root.total)})`;
    this.found.textContent = !query ? '' : total ? `${share} in matching stacks` : 'No match';
    this.query = query;
    this.view.searching = query !== '';
    this.view.draw();
  }

  /**
   * With sampled stacks the whole is exact, but its parts are not.
   * @returns {Quantity}
   */
  quantityOfPart() {
    const {quantity, note} = this.measure;
    return {...quantity, estimated: quantity.estimated || note !== undefined};
  }

  /** @param {Box} box @returns {string[]} */
  describe(box) {
    const {frame, total} = box;
    const {root} = this.view.tree;
    const {quantity} = this.measure;
    const amount = formatValue(total, box === root && !this.filter ? quantity : this.quantityOfPart());
    return [
      box.folds ? `${frame.label}, and the library code under it` : frame.label,
      box.onePlace ? frame.place : frame.file,
      `${amount} ${quantity.name.toLowerCase()} (${formatShare(total, root.total)})`,
    ].filter(Boolean);
  }

  showStatus() {
    const {selected, zoomed, tree} = this.view;
    this.status.textContent = this.describe(selected).join('  ');
    this.zoomOut.disabled = zoomed === tree.root;
    const folded = this.details.index === DETAIL.yourCode;
    this.note.textContent = [
      tree.root.total ? 'Callers are above what they call. Click a box to zoom in.' : 'Nothing was counted here.',
      folded ? 'A box that ends in + is a call into a library, with all the library code under it.' : '',
      this.measure.note,
    ].join(' ');
  }

  /** @param {string} description @param {SampleFilter | undefined} filter */
  showOnly(description, filter) {
    this.filter = filter;
    this.chip.hidden = !filter;
    this.chip.textContent = `Only ${description} \u00d7`;
    this.rebuild();
  }

  /**
   * Narrows the graph to the objects of one row.
   * @param {Table} table
   * @param {Cell[]} row
   */
  findRow(table, row) {
    const [name, place] = row.filter((cell) => typeof cell === 'string');
    /** @type {Record<string, SampleFilter>} */
    const filters = {
      site: (site) => site?.label === name && (site.place || site.label) === place,
      class: (site) => site?.label === name,
      file: (site) => (site?.file || site?.label) === name,
      gem: (site) => site?.gem === name,
      app: (site, frame) => site?.label === name && (frame?.place ?? '(no app frame)') === place,
    };
    if (this.measure.samples !== 'objects') this.measures.select(0);
    const link = table.grouping === 'app' ? 'under' : 'at';
    this.showOnly(place ? `${name} ${link} ${place}` : String(name), filters[table.grouping ?? '']);
    this.element.scrollIntoView({block: 'nearest'});
  }
}
