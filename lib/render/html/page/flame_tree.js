// Turns the recorded stacks into the boxes of one flame graph.

/** In the order of enum frame_kind. */
const KINDS = ['app', 'gem', 'stdlib', 'native', 'object', 'other'];
const DETAIL = {yourCode: 0, methods: 1, lines: 2};
/** Three indexes, and a value for each member of enum report_sort. */
const SAMPLE_SIZE = 10;
const FEW_CHILDREN = 12;

/**
 * @typedef {object} Frame
 * @property {string} kind
 * @property {string} label A method, or the class of an object.
 * @property {string} file
 * @property {string} place The file and line.
 * @property {string} gem
 * @property {number} method The same number for all frames with this label.
 */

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
 */

/** @typedef {(site: Frame | undefined, appFrame: Frame | undefined) => boolean} SampleFilter */

class Stacks {
  /** @param {FlameData} data */
  constructor(data) {
    this.data = data;
    this.count = data.nodes.length / 2;
    /** @type {Frame[]} */
    this.frames = [];
    for (let at = 0; at < data.frames.length; at += 5) {
      const [label, file, place, gem] = data.frames.slice(at + 1, at + 5).map((name) => data.names[name]);
      this.frames.push({kind: KINDS[data.frames[at]], label, file, place, gem, method: data.frames[at + 1]});
    }
  }

  /** @param {number} node @returns {number} */
  caller(node) {
    return this.data.nodes[2 * node];
  }

  /** @param {number} node @returns {number} */
  frameIndex(node) {
    return this.data.nodes[2 * node + 1];
  }

  /**
   * For each node, whether one of its frames passes.
   * @param {boolean[]} passes
   * @returns {Uint8Array}
   */
  through(passes) {
    const found = new Uint8Array(this.count);
    for (let node = 1; node < this.count; node++) {
      found[node] = found[this.caller(node)] | Number(passes[this.frameIndex(node)]);
    }
    return found;
  }

  /**
   * Folding pays when stacks are deep, and there is something left to see.
   * @returns {boolean}
   */
  isWorthFolding() {
    const depths = new Uint16Array(this.count);
    for (let node = 1; node < this.count; node++) depths[node] = depths[this.caller(node)] + 1;
    return depths.some((depth) => depth > 30) && this.frames.some((frame) => frame.kind === 'app');
  }
}

/** @param {Frame} frame @returns {boolean} */
function isLibrary(frame) {
  return frame.kind === 'gem' || frame.kind === 'stdlib';
}

class FlameTree {
  /** @param {Stacks} stacks @param {Measure} measure @param {number} detail @param {SampleFilter} [filter] */
  constructor(stacks, measure, detail, filter) {
    this.stacks = stacks;
    this.detail = detail;
    /** @type {Box[]} */
    this.boxes = [];
    this.root = this.addBox(null, 0, {kind: 'other', label: 'all', file: '', place: '', gem: '', method: -1});
    /** @type {(Box | undefined)[]} */
    this.boxOfNode = new Array(stacks.count);
    this.boxOfNode[0] = this.root;
    /** @type {{node: number, site: number, value: number, box: Box}[]} */
    this.samples = [];

    const samples = stacks.data[measure.samples];
    for (let at = 0; at < samples.length; at += SAMPLE_SIZE) {
      const [node, site, value] = [samples[at], samples[at + 1], samples[at + 3 + measure.value]];
      const passes = !filter || filter(stacks.frames[site], stacks.frames[samples[at + 2]]);
      if (value && passes) this.addSample(node, site, value);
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
                 folds: false, onePlace: true, matches: false};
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

  /** @param {number} node @param {number} site @param {number} value */
  addSample(node, site, value) {
    const unplaced = [];
    let known = node;
    for (; !this.boxOfNode[known]; known = this.stacks.caller(known)) unplaced.push(known);
    let box = this.boxOfNode[known] ?? this.root;
    for (const each of unplaced.reverse()) {
      box = this.boxOfNode[each] = this.enter(box, this.stacks.frameIndex(each));
    }
    if (site >= 0) box = this.enter(box, site);
    box.total += value;
    this.samples.push({node, site, value, box});
  }

  /**
   * Marks the boxes that stand for a frame with this text.
   * @param {string} query In lower case.
   * @returns {number} The total of the stacks that have such a frame, each counted once.
   */
  search(query) {
    const passes = this.stacks.frames.map((frame) =>
      query !== '' && `${frame.label} at ${frame.place}`.toLowerCase().includes(query));
    for (const box of this.boxes) box.matches = false;
    this.boxOfNode.forEach((box, node) => {
      if (box && node && passes[this.stacks.frameIndex(node)]) box.matches = true;
    });
    const through = this.stacks.through(passes);
    let total = 0;
    for (const {node, site, value, box} of this.samples) {
      if (passes[site]) box.matches = true;
      if (passes[site] || through[node]) total += value;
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
