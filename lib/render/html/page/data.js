// What memprof puts into the page, and how to show its figures. The scripts share one scope.
'use strict';

/** @typedef {'text' | 'count' | 'bytes' | 'nanoseconds'} Unit */
/** @typedef {{name: string, unit: Unit, estimated?: boolean}} Quantity */
/** @typedef {string | number | null} Cell */
/** @typedef {'objects' | 'native'} SampleKind */

/**
 * @typedef {object} Table
 * @property {string} title
 * @property {Quantity[]} columns
 * @property {Cell[][]} rows A cell after the last column is text that the row opens to show.
 * @property {number} sort The column to sort by at first, largest first, or -1.
 * @property {string} [grouping] As in --by, if a row can be found in the flame graph.
 * @property {SampleKind} [samples] Those of the flame graph that it adds up.
 * @property {string} [note] With no columns, this is all that is shown.
 */

/**
 * @typedef {object} Section
 * @property {string} title
 * @property {Table[]} tables
 * @property {string} [tab] The title of the table to show first, if they are shown one at a time.
 */

/**
 * @typedef {object} Measure
 * @property {Quantity} quantity
 * @property {SampleKind} samples
 * @property {number} value Which of a sample's values it is.
 * @property {string} [note]
 */

/**
 * The lists of numbers are flat, and refer to one another by index. Node 0 is the root.
 * @typedef {object} FlameData
 * @property {Measure[]} measures
 * @property {number} measure The one to show first.
 * @property {string[]} names
 * @property {number[]} frames Each has a kind, then names for label, file, place and gem.
 * @property {number[]} nodes Each has a caller, with a lower index, and a frame.
 * @property {number[]} objects Each has a node, frames for its site and its app frame, and seven values.
 * @property {number[]} native The same. A frame that is missing is -1.
 */

/** @typedef {{name: string, values: (number | null)[]}} Series */
/** @typedef {{quantity: Quantity, series: Series[], seconds?: number[], stepsAtMarks?: boolean}} Chart */
/** @typedef {{seconds: number, label: string}} Mark Where a process joins or leaves the sums. */
/** @typedef {{seconds: number[], charts: Chart[], marks: Mark[], note: string | null}} Timeline */

/** @typedef {{title: string, notes: {label: string, text: string, source: string | null}[]}} Card */

/**
 * @typedef {object} PageData
 * @property {string} title
 * @property {string[]} [answer] Sentences that come before all else.
 * @property {Card[]} [cards] What to act on, before the sections.
 * @property {[string, string][]} facts
 * @property {string[]} warnings
 * @property {string} [remark] What follows the facts.
 * @property {number} [rows] How many rows of a table to show at first.
 * @property {FlameData} [flame]
 * @property {Timeline} [timeline]
 * @property {MemoryPart[]} [parts]
 * @property {Holder} [holders] The root of their tree.
 * @property {Section[]} sections
 */

const COUNT_FORMAT = new Intl.NumberFormat('en-US', {maximumFractionDigits: 1});

/** @param {number} bytes @returns {string} */
function formatBytes(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  let unit = 0;
  for (; Math.abs(bytes) >= 1023.95; bytes /= 1024) unit++;
  return `${bytes.toFixed(unit ? 1 : 0)} ${units[unit]}`;
}

/** @param {number} nanoseconds @returns {string} */
function formatTime(nanoseconds) {
  const size = Math.abs(nanoseconds);
  if (size >= 1e10) return `${COUNT_FORMAT.format(nanoseconds / 1e9)} s`;
  if (size >= 1e6 || !size) return `${COUNT_FORMAT.format(nanoseconds / 1e6)} ms`;
  return `${COUNT_FORMAT.format(nanoseconds / 1e3)} \u00b5s`;
}

/** @param {Cell} value @param {Quantity} quantity @returns {string} */
function formatValue(value, quantity) {
  if (typeof value !== 'number') return value ?? '-';
  const mark = quantity.estimated ? '~' : '';
  if (quantity.unit === 'bytes') return mark + formatBytes(value);
  return mark + (quantity.unit === 'nanoseconds' ? formatTime(value) : COUNT_FORMAT.format(value));
}

/** @param {number} part @param {number} whole @returns {string} */
function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return part && percent < 0.1 ? 'under 0.1%' : `${percent.toFixed(1)}%`;
}
