// The timeline: a line chart for each quantity, whose legend reads out the point under the mouse.

const CHART = {height: 180, top: 10, right: 24, bottom: 22, left: 78};
/** A mark's label needs this many pixels to itself. */
const MARK_LABEL_WIDTH = 90;
/** So few points get dots, since a straight line between two would look like steady growth. */
const MAX_DOTS = 30;

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} text
 * @returns {SVGElement}
 */
function shape(tag, attributes = {}, text = '') {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.textContent = text;
  return node;
}

/**
 * Round values from 0 to the first that reaches `most`.
 * @param {number} most
 * @param {number} base Steps are round in powers of this.
 * @returns {number[]}
 */
function axisTicks(most, base) {
  const rough = Math.max(most / 4, 1);
  const unit = base ** Math.floor(Math.log(rough) / Math.log(base));
  const factors = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1024];
  const step = unit * (factors.find((factor) => unit * factor >= rough) ?? base);
  return Array.from({length: Math.max(Math.ceil(most / step), 1) + 1}, (_, index) => index * step);
}

/** @param {number} seconds @returns {string} */
function formatSeconds(seconds) {
  if (seconds < 120) return `${COUNT_FORMAT.format(seconds)} s`;
  return seconds < 7200 ? `${COUNT_FORMAT.format(seconds / 60)} min` : `${COUNT_FORMAT.format(seconds / 3600)} h`;
}

class ChartView {
  /**
   * @param {Chart} chart
   * @param {number[]} seconds
   * @param {number} end The same for all charts.
   * @param {Mark[]} marks
   */
  constructor(chart, seconds, end, marks) {
    this.marks = marks;
    this.chart = chart;
    this.seconds = seconds;
    this.end = end || 1;
    this.svg = shape('svg', {role: 'img', 'aria-label': `${chart.quantity.name} over time`});
    this.cursor = shape('line', {class: 'cursor', y1: CHART.top, y2: CHART.height - CHART.bottom});
    this.heading = element('h3');
    this.legend = element('ul', {class: 'legend'});
    this.element = element('div', {class: 'panel'}, this.heading, this.svg, this.legend);

    this.svg.addEventListener('pointermove', (event) =>
      this.readOut(this.nearest(event.clientX - this.svg.getBoundingClientRect().left)));
    this.svg.addEventListener('pointerleave', () => this.readOut(seconds.length - 1));
    new ResizeObserver(() => this.draw()).observe(this.svg);
  }

  /** @param {number} seconds @returns {number} */
  x(seconds) {
    return CHART.left + ((this.svg.clientWidth - CHART.left - CHART.right) * seconds) / this.end;
  }

  /** @param {number} x @returns {number} */
  nearest(x) {
    const distances = this.seconds.map((seconds) => Math.abs(this.x(seconds) - x));
    return distances.reduce((best, distance, index) => (distance < distances[best] ? index : best), 0);
  }

  draw() {
    const {quantity, series} = this.chart;
    let most = 0;
    for (const {values} of series) for (const value of values) most = Math.max(most, value ?? 0);
    const ticks = axisTicks(most, quantity.unit === 'bytes' ? 1024 : 10);
    const floor = CHART.height - CHART.bottom;
    const y = (/** @type {number} */ value) => floor - ((floor - CHART.top) * value) / ticks[ticks.length - 1];

    this.svg.replaceChildren(this.cursor);
    for (const tick of ticks) {
      const label = formatValue(tick, {...quantity, estimated: false});
      this.svg.append(shape('line', {x1: CHART.left, x2: this.x(this.end), y1: y(tick), y2: y(tick)}),
                      shape('text', {x: CHART.left - 6, y: y(tick) + 4, 'text-anchor': 'end'}, label));
    }
    const unit = this.end >= 4 * 3600 ? 3600 : this.end >= 4 * 60 ? 60 : this.end >= 4 ? 1 : 0.1;
    for (const tick of axisTicks(this.end / unit, 10).filter((each) => each * unit <= this.end)) {
      const place = {x: this.x(tick * unit), y: CHART.height - 5, 'text-anchor': 'middle'};
      this.svg.append(shape('text', place, formatSeconds(tick * unit)));
    }
    this.drawMarks();
    series.forEach(({values}, index) => {
      // A gap is a count that is not known. "h0" keeps a point between two gaps visible.
      const steps = values.map((value, at) => (value === null ? '' :
        `${typeof values[at - 1] === 'number' ? this.lineTo(at, y(value)) : 'M'}${this.x(this.seconds[at])},${y(value)}h0`));
      const line = shape('path', {d: steps.join('')});
      line.style.stroke = `var(--series-${index})`;
      this.svg.append(line);
      if (values.length > MAX_DOTS) return;
      values.forEach((value, at) => {
        if (value === null) return;
        const dot = shape('circle', {cx: this.x(this.seconds[at]), cy: y(value), r: 3});
        dot.style.fill = line.style.stroke;
        this.svg.append(dot);
      });
    });
    this.readOut(this.seconds.length - 1);
  }

  /**
   * The start of the path to a point. A slope up to a process that joins would look like a leak.
   * @param {number} at
   * @param {number} y
   * @returns {string}
   */
  lineTo(at, y) {
    const mark = this.chart.stepsAtMarks &&
      this.marks.find(({seconds}) => seconds > this.seconds[at - 1] && seconds <= this.seconds[at]);
    return mark ? `H${this.x(mark.seconds)}V${y}L` : 'L';
  }

  drawMarks() {
    let [drawn, labelled] = [-Infinity, -Infinity];
    for (const {seconds, label} of this.marks) {
      const x = this.x(Math.min(seconds, this.end));
      if (x - drawn < 3) continue;
      drawn = x;
      this.svg.append(shape('line', {class: 'mark', x1: x, x2: x, y1: 0, y2: CHART.height - CHART.bottom}));
      const fits = x + MARK_LABEL_WIDTH < this.svg.clientWidth;
      const left = fits ? x : x - MARK_LABEL_WIDTH;
      if (left < labelled) continue;
      labelled = left + MARK_LABEL_WIDTH;
      this.svg.append(shape('text', {x: fits ? x + 4 : x - 4, y: 8, 'text-anchor': fits ? 'start' : 'end'}, label));
    }
  }

  /** @param {number} at */
  readOut(at) {
    const {quantity, series} = this.chart;
    for (const end of ['x1', 'x2']) this.cursor.setAttribute(end, String(this.x(this.seconds[at])));
    this.heading.textContent = `${quantity.name} at ${formatSeconds(this.seconds[at])}`;
    this.legend.replaceChildren(...series.map(({name, values}, index) =>
      legendItem(`--series-${index}`, `${formatValue(values[at], quantity)} ${name}`)));
  }
}

/** @param {Timeline} timeline @returns {HTMLElement} */
function timelinePanel(timeline) {
  const secondsOf = (/** @type {Chart} */ chart) => chart.seconds ?? timeline.seconds;
  const end = Math.max(...timeline.charts.map((chart) => secondsOf(chart)[secondsOf(chart).length - 1]));
  const views = timeline.charts.map((chart) => new ChartView(chart, secondsOf(chart), end, timeline.marks));
  return element('div', {}, timeline.note ? element('p', {}, timeline.note) : '',
                 element('div', {class: 'charts'}, ...views.map((view) => view.element)),
                 element('p', {class: 'note'}, 'The lines only join the moments at which memprof counted.'));
}
