// The flame graph with its controls.

/** @type {Record<string, string>} */
const KIND_NAMES = {
  app: 'your code', gem: 'gems', stdlib: 'standard library', native: 'C', object: 'the objects, by class and line',
};

/**
 * For each grouping, the names in the row that a sample counts under.
 * @type {Map<string, (stacks: Stacks, sample: Sample) => (string | undefined)[]>}
 */
const ROW_NAMES = new Map([
  ['site', ({frames}, {site}) => [frames[site]?.label, frames[site]?.place || frames[site]?.label]],
  ['class', ({frames}, {site}) => [frames[site]?.label]],
  ['file', ({frames}, {site}) => [frames[site]?.file || frames[site]?.label]],
  ['gem', ({frames}, {site}) => [frames[site]?.gem]],
  ['app', ({frames}, {site, appFrame}) => [frames[site]?.label, frames[appFrame]?.place ?? '(no app frame)']],
  ['method', (stacks, {node}) => [stacks.frameOf(node)?.label]],
]);

/** The keys of the address that choose the stacks, and so need a new tree. */
const TREE_KEYS = ['measure', 'detail', 'only', 'name', 'place'];

class FlamePanel {
  /** @param {FlameData} data */
  constructor(data) {
    this.stacks = new Stacks(data);
    /** @type {SampleFilter | undefined} */
    this.filter = undefined;
    this.measures = this.measureChoice();
    this.details = new Choice('Detail', 'detail', ['Your code', 'All methods', 'All lines'],
                              this.stacks.isWorthFolding() ? DETAIL.yourCode : DETAIL.methods);
    this.tree = new FlameTree(this.stacks, this.measure, DETAIL.methods, () => false);
    this.view = new FlameCanvas(this.tree, (box) => this.describe(box).join('\n'), () => this.showStatus(),
                                (box) => address.change({zoom: this.zoomText(box)}));
    // Each of these two buttons goes away when it is pressed, so the graph takes the focus.
    this.zoomOut = button('Zoom out', () => this.changeAndFocus({zoom: ''}));
    this.chip = button('', () => this.changeAndFocus({only: '', name: '', place: ''}));
    this.chip.className = 'chip';
    this.found = element('output');
    this.status = element('p', {class: 'status', 'aria-live': 'polite'});
    this.note = element('p', {class: 'note'});

    const search = searchField('Search methods, classes, files', 'search');
    const kinds = Object.keys(KIND_NAMES).filter((kind) => this.stacks.frames.some((frame) => frame.kind === kind));
    this.element = element('div', {class: 'panel'},
      element('div', {class: 'controls'},
              this.measures.element, this.details.element, this.zoomOut, search, this.found, this.chip),
      this.view.element, this.view.tooltip, this.status,
      element('ul', {class: 'legend'}, ...kinds.map((kind) => legendItem(`--box-${kind}`, KIND_NAMES[kind]))),
      this.note);

    address.follow(TREE_KEYS, this.element, () => this.buildTree());
    address.follow([...TREE_KEYS, 'zoom'], this.element, () => this.view.show(this.tree, this.zoomedBox()));
    address.follow([...TREE_KEYS, 'zoom', 'search'], this.element, () => this.search());
  }

  /**
   * Buttons for the measure, by which the tables are then sorted too.
   * @returns {Choice}
   */
  measureChoice() {
    const {measures, measure} = this.stacks.data;
    return new Choice('Measure', 'measure', measures.map((each) => each.quantity.name), measure, {[GROUPINGS_SORT]: ''});
  }

  /** @returns {Measure} */
  get measure() {
    return this.stacks.data.measures[this.measures.index];
  }

  /**
   * What narrows the graph to a row of a grouping, unless no sample counts under that row.
   * @param {string} only
   * @param {string} name
   * @param {string} place
   * @returns {SampleFilter | undefined}
   */
  filterFor(only, name, place) {
    const namesOf = ROW_NAMES.get(only);
    if (!namesOf) return undefined;
    /** @type {SampleFilter} */
    const filter = (sample) => {
      const names = namesOf(this.stacks, sample);
      return names[0] === name && (names[1] ?? '') === place;
    };
    for (const measure of this.stacks.data.measures) {
      for (const sample of this.stacks.samples(measure)) if (filter(sample)) return filter;
    }
    return undefined;
  }

  buildTree() {
    const [only, name, place] = ['only', 'name', 'place'].map((key) => address.get(key));
    this.filter = this.filterFor(only, name, place);
    this.tree = new FlameTree(this.stacks, this.measure, this.details.index, this.filter);
    const link = only === 'app' ? 'under' : 'at';
    this.chip.hidden = !this.filter;
    this.chip.textContent = this.filter ? `Only ${place ? `${name} ${link} ${place}` : name} \u00d7` : '';
  }

  /**
   * As in "12 Cache#store", or "12.5 String" for objects. The name lets another profile's address be told apart.
   * @param {Box} box
   * @returns {string}
   */
  zoomText(box) {
    if (box === this.tree.root) return '';
    const {node, site} = this.tree.spotOf(box);
    const frame = this.stacks.frames[site] ?? this.stacks.frameOf(node);
    return `${site < 0 ? node : `${node}.${site}`} ${frame?.label}`;
  }

  /** @returns {Box} */
  zoomedBox() {
    const parts = /^(\d+)(?:\.(\d+))? (.*)$/s.exec(address.get('zoom'));
    if (!parts) return this.tree.root;
    const spot = {node: Number(parts[1]), site: Number(parts[2] ?? -1)};
    const frame = spot.site < 0 ? this.stacks.frameOf(spot.node) : this.stacks.frames[spot.site];
    const fits = spot.node < this.stacks.count && frame?.label === parts[3] && (frame.kind === 'object') === (spot.site >= 0);
    return fits ? this.tree.find(spot) : this.tree.root;
  }

  search() {
    const {zoomed} = this.view;
    const query = queryOf('search');
    const total = this.tree.search(query, zoomed);
    const share = `${formatValue(total, this.quantityOfPart())} (${formatShare(total, zoomed.total)})`;
    const within = zoomed === this.tree.root ? '' : ' in this zoom';
    this.found.textContent = !query ? '' : total ? `${share} in matching stacks${within}` : `No match${within}`;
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
      zoomed.total ? 'Callers are above what they call. Click a box to zoom in.' : 'Nothing was counted here.',
      folded ? 'A box that ends in + is a call into a library, with all the library code under it.' : '',
      this.measure.note,
    ].join(' ');
  }

  /** @param {Record<string, string>} changes */
  changeAndFocus(changes) {
    address.change(changes);
    this.view.canvas.focus({preventScroll: true});
    this.element.scrollIntoView({block: 'nearest'});
  }

  /**
   * Narrows the graph to what one row counts, wherever that is.
   * @param {Table} table
   * @param {Cell[]} row
   */
  findRow({grouping = ''}, row) {
    const [name, place = ''] = row.filter((cell) => typeof cell === 'string').map(String);
    const isMethod = grouping === 'method';
    // A method that allocates only through its callees has no samples of its own to narrow to.
    if (isMethod && !this.filterFor(grouping, name, '')) {
      this.changeAndFocus({zoom: '', only: '', name: '', place: '', search: name});
    } else {
      this.changeAndFocus({zoom: '', only: grouping, name, place: isMethod ? '' : place});
    }
  }
}
