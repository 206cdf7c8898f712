// The table of methods, which is added up from the flame graph's stacks.

/** As in analysis/samples.h. */
const NO_STACK_TAKEN = '(no stack taken)';

/**
 * For each method, the total of the stacks that have it. One that recurses counts once.
 * @param {Stacks} stacks
 * @param {Float64Array} totals By node.
 * @returns {Map<string, number>}
 */
function totalsWithCallees(stacks, totals) {
  const [firstCallee, nextSibling] = [new Int32Array(stacks.count), new Int32Array(stacks.count)];
  for (let node = 1; node < stacks.count; node++) {
    if (!totals[node]) continue;
    nextSibling[node] = firstCallee[stacks.caller(node)];
    firstCallee[stacks.caller(node)] = node;
  }
  /** @type {Map<string, number>} */
  const sums = new Map();
  const timesOnPath = new Int32Array(stacks.data.names.length);
  // A negative entry means that the walk leaves that node.
  for (const pending = [firstCallee[0]]; pending.length;) {
    const node = pending.pop() ?? 0;
    const frame = stacks.frameOf(Math.abs(node));
    if (!frame) continue;
    timesOnPath[frame.method] += Math.sign(node);
    if (node < 0) continue;
    if (timesOnPath[frame.method] === 1) sums.set(frame.label, (sums.get(frame.label) ?? 0) + totals[node]);
    pending.push(nextSibling[node], -node, firstCallee[node]);
  }
  return sums;
}

/** @param {Stacks} stacks @param {Measure} measure @param {Quantity} quantity @returns {Table} */
function methodsTable(stacks, measure, quantity) {
  /** For each method, its own amounts by line. @type {Map<string, Map<string, number>>} */
  const own = new Map();
  let withoutStack = 0;
  for (const {node, value} of stacks.samples(measure)) {
    const frame = stacks.frameOf(node);
    if (!frame || frame.label === NO_STACK_TAKEN) {
      withoutStack += value;
      continue;
    }
    const lines = own.get(frame.label) ?? new Map();
    own.set(frame.label, lines.set(frame.place, (lines.get(frame.place) ?? 0) + value));
  }
  const withCallees = totalsWithCallees(stacks, stacks.totals(stacks.samples(measure)));
  withCallees.delete(NO_STACK_TAKEN);
  const rows = [...withCallees].map(([label, total]) => {
    const lines = [...own.get(label) ?? []].sort((a, b) => b[1] - a[1]);
    const itself = lines.reduce((sum, [, value]) => sum + value, 0);
    return [itself, total, label, lines[0]?.[0] ?? ''];
  });
  const rest = `${formatValue(withoutStack, quantity)} more came from lines where no stack was taken; Sites has those too.`;
  return {
    title: 'Methods', grouping: 'method', sort: 0, rows,
    columns: [{...quantity, name: 'Itself'}, {...quantity, name: 'With callees'},
              {name: 'Method', unit: 'text'}, {name: 'Its largest line', unit: 'text'}],
    note: [`${quantity.name}, in the method itself and with all that it calls.`, withoutStack && rest, measure.note]
      .filter(Boolean).join(' '),
  };
}
