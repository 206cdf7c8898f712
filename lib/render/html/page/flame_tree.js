// Turns the recorded stacks into the boxes of one flame graph.

const DETAIL = {yourCode: 0, methods: 1, lines: 2};
const FEW_CHILDREN = 12;

/**
 * @typedef {object} Box
 * @property {Frame} frame
 * @property {Box | null} parent
 * @property {Box[]} children Largest first.
 * @property {number} key What tells it from its siblings.
 * @property {Map<number, Box> | null} childrenByKey Only once they are too many to search.
 * @property {number} depth
 * @property {number} total
 * @property {boolean} folds Whether it also stands for the library code that it called.
 * @property {boolean} onePlace Whether all the frames joined in it have the same file and line.
 * @property {boolean} matches
 * @property {boolean} inZoom As of the last search.
 */

/** @typedef {(sample: Sample) => boolean} SampleFilter */
/** @typedef {{node: number, site: number}} Spot A place in the stacks, whatever the measure and the detail. */

/** @param {Frame} frame @returns {boolean} */
function isLibrary(frame) {
  return frame.kind === 'gem' || frame.kind === 'stdlib';
}

class FlameTree {
  /** @param {Stacks} stacks @param {Measure} measure @param {number} detail @param {SampleFilter} [filter] */
  constructor(stacks, measure, detail, filter) {
    this.stacks = stacks;
    this.detail = detail;
    // A native stack ends in C, and its site only says which rows of the tables it belongs to.
    this.showsSites = measure.samples === 'objects';
    /** @type {Box[]} */
    this.boxes = [];
    this.root = this.addBox(null, 0, {kind: 'other', label: 'all', file: '', place: '', gem: '', method: -1});
    /** @type {(Box | undefined)[]} */
    this.boxOfNode = new Array(stacks.count);
    this.boxOfNode[0] = this.root;
    /** @type {(Sample & {box: Box})[]} */
    this.samples = [];

    for (const sample of stacks.samples(measure)) {
      if (filter && !filter(sample)) continue;
      const box = this.boxOf(sample);
      box.total += sample.value;
      this.samples.push(Object.assign(sample, {box}));
    }
    for (const box of [...this.boxes].reverse()) {
      if (box.parent) box.parent.total += box.total;
      if (box.children.length > 1) box.children.sort((a, b) => b.total - a.total);
    }
  }

  /** @param {Box | null} parent @param {number} key @param {Frame} frame @returns {Box} */
  addBox(parent, key, frame) {
    const depth = parent ? parent.depth + 1 : 0;
    /** @type {Box} */
    const box = {frame, parent, children: [], childrenByKey: null, key, depth, total: 0,
                 folds: false, onePlace: true, matches: false, inZoom: false};
    this.boxes.push(box);
    if (parent && parent.children.push(box) > FEW_CHILDREN) {
      parent.childrenByKey ??= new Map(parent.children.map((child) => [child.key, child]));
      parent.childrenByKey.set(key, box);
    }
    return box;
  }

  /** @param {Box} parent @param {number} index Of a frame. @returns {Box} */
  enter(parent, index) {
    const {frames} = this.stacks;
    const frame = frames[index];
    if (this.detail === DETAIL.yourCode && isLibrary(frame) && isLibrary(parent.frame)) {
      parent.folds = true;
      return parent;
    }
    const apart = this.detail === DETAIL.lines || frame.kind === 'object';
    // A C method has the kind of its caller's file, and one box can show only one kind.
    const key = apart ? index : frames.length + 2 * frame.method + Number(isLibrary(frame));
    const known = parent.childrenByKey ? parent.childrenByKey.get(key)
                                       : parent.children.find((child) => child.key === key);
    const box = known ?? this.addBox(parent, key, frame);
    box.onePlace &&= box.frame === frame;
    return box;
  }

  /**
   * Adds the boxes that are missing.
   * @param {Spot} spot
   * @returns {Box}
   */
  boxOf({node, site}) {
    const unplaced = [];
    let known = node;
    for (; !this.boxOfNode[known]; known = this.stacks.caller(known)) unplaced.push(known);
    let box = this.boxOfNode[known] ?? this.root;
    for (const each of unplaced.reverse()) {
      box = this.boxOfNode[each] = this.enter(box, this.stacks.frameIndex(each));
    }
    return site >= 0 && this.showsSites ? this.enter(box, site) : box;
  }

  /**
   * The heaviest spot of those that are joined in a box.
   * @param {Box} box
   * @returns {Spot}
   */
  spotOf(box) {
    if (box.frame.kind === 'object') {
      const own = this.samples.filter((sample) => sample.box === box);
      return own.reduce((best, sample) => (sample.value > best.value ? sample : best), {node: 0, site: -1, value: 0});
    }
    const totals = this.stacks.totals(this.samples);
    let best = -1;
    this.boxOfNode.forEach((each, node) => {
      if (each === box && (best < 0 || totals[node] > totals[best])) best = node;
    });
    return {node: best, site: -1};
  }

  /**
   * The box for a spot that may have been chosen under another measure. It is empty if nothing
   * counts there.
   * @param {Spot} spot
   * @returns {Box}
   */
  find(spot) {
    const exact = this.boxOf(spot);
    if (exact.total || exact.frame.kind === 'object') return exact;
    return this.stacks.likeNodes(spot.node).map((node) => this.boxOfNode[node] ?? exact)
      .reduce((best, box) => (box.total > best.total ? box : best), exact);
  }

  /**
   * Marks the boxes that stand for a frame with this text.
   * @param {string} query In lower case.
   * @param {Box} zoomed
   * @returns {number} The total of the stacks that have such a frame within `zoomed`, each counted once.
   */
  search(query, zoomed) {
    const {stacks} = this;
    const passes = stacks.frames.map((frame) =>
      query !== '' && `${frame.label} at ${frame.place}`.toLowerCase().includes(query));
    for (const box of this.boxes) {
      box.matches = false;
      box.inZoom = box === zoomed || Boolean(box.parent?.inZoom);
    }
    const through = new Uint8Array(stacks.count);
    this.boxOfNode.forEach((box, node) => {
      if (!box?.inZoom || !node) return;
      const matches = passes[stacks.frameIndex(node)];
      box.matches ||= matches;
      through[node] = through[stacks.caller(node)] | Number(matches);
    });
    let total = 0;
    for (const {node, site, value, box} of this.samples) {
      const matches = box.inZoom && this.showsSites && passes[site];
      if (matches) box.matches = true;
      if (matches || through[node]) total += value;
    }
    return total;
  }

  /** @param {Box} box @returns {string} */
  label({frame, folds}) {
    if (frame.kind === 'object') return frame.place ? `${frame.label} at ${frame.place}` : frame.label;
    if (folds) return `${frame.label} +`;
    return this.detail === DETAIL.lines && frame.place ? `${frame.label}  ${frame.place}` : frame.label;
  }
}
