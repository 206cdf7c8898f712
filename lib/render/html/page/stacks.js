// The recorded stacks, and the samples that were taken on them.

/** In the order of enum frame_kind. */
const KINDS = ['app', 'gem', 'stdlib', 'native', 'object', 'other'];
/** Three indexes, and a value for each member of enum report_sort. */
const SAMPLE_SIZE = 10;

/**
 * @typedef {object} Frame
 * @property {string} kind
 * @property {string} label A method, or the class of an object.
 * @property {string} file
 * @property {string} place The file and line.
 * @property {string} gem
 * @property {number} method The same number for all frames with this label.
 */

/** @typedef {{node: number, site: number, appFrame: number, value: number}} Sample */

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
   * The root has none.
   * @param {number} node
   * @returns {Frame | undefined}
   */
  frameOf(node) {
    return node > 0 ? this.frames[this.frameIndex(node)] : undefined;
  }

  /**
   * Those that count under the measure.
   * @param {Measure} measure
   * @returns {Generator<Sample>}
   */
  * samples(measure) {
    const numbers = this.data[measure.samples];
    for (let at = 0; at < numbers.length; at += SAMPLE_SIZE) {
      const value = numbers[at + 3 + measure.value];
      if (value) yield {node: numbers[at], site: numbers[at + 1], appFrame: numbers[at + 2], value};
    }
  }

  /**
   * For each node, the sum of the samples on it and under it.
   * @param {Iterable<Sample>} samples
   * @returns {Float64Array}
   */
  totals(samples) {
    const totals = new Float64Array(this.count);
    for (const {node, value} of samples) totals[node] += value;
    for (let node = this.count - 1; node > 0; node--) totals[this.caller(node)] += totals[node];
    return totals;
  }

  /**
   * The nodes that have the same Ruby methods as this one. Only native stacks have C frames, and
   * only those of objects name their action or job, so such frames are passed over.
   * @param {number} wanted
   * @returns {number[]}
   */
  likeNodes(wanted) {
    const counts = (/** @type {Frame} */ frame) => frame.kind !== 'native' && !frame.label.startsWith('(');
    const methods = [];
    for (let node = wanted; node > 0; node = this.caller(node)) {
      const frame = this.frames[this.frameIndex(node)];
      if (counts(frame)) methods.push(frame.method);
    }
    methods.reverse();
    const matched = new Int32Array(this.count);
    const found = [];
    for (let node = 1; node < this.count; node++) {
      const [frame, before] = [this.frames[this.frameIndex(node)], matched[this.caller(node)]];
      matched[node] = !counts(frame) ? before : frame.method === methods[before] ? before + 1 : -1;
      if (counts(frame) && matched[node] === methods.length) found.push(node);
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
