// Draws a FlameTree, callers above callees, and lets the mouse and the keys move through it. The
// canvas covers only the rows in view, and boxes too narrow to see are never visited.

const ROW_HEIGHT = 20;
const LEAST_WIDTH = 0.6;
const LEAST_LABELLED_WIDTH = 34;
const LONGEST_LABEL = 400;

/** @typedef {{box: Box, x: number, width: number}} Placed */

class FlameCanvas {
  /**
   * @param {FlameTree} tree
   * @param {(box: Box) => string} describe
   * @param {() => void} onSelect
   * @param {(box: Box) => void} onZoom For the user's zooms.
   */
  constructor(tree, describe, onSelect, onZoom) {
    this.tree = tree;
    this.zoomed = this.selected = tree.root;
    this.onSelect = onSelect;
    this.onZoom = onZoom;
    this.searching = false;
    /** @type {Placed[][]} By depth. */
    this.rows = [];
    this.canvas = element('canvas', {
      tabindex: '0', role: 'application',
      'aria-label': 'Flame graph. Arrow keys move, Enter zooms in, Escape zooms out.',
    });
    this.sizer = element('div', {}, this.canvas);
    this.element = element('div', {class: 'flame'}, this.sizer);
    this.tooltip = element('div', {class: 'tooltip', hidden: ''});

    this.canvas.addEventListener('pointermove', (event) => {
      const box = this.boxAt(event);
      this.showTooltip(box ? describe(box) : '', event);
    });
    this.canvas.addEventListener('pointerleave', () => { this.tooltip.hidden = true; });
    this.canvas.addEventListener('click', (event) => this.zoom(this.boxAt(event) ?? this.zoomed));
    this.canvas.addEventListener('keydown', (event) => this.press(event));
    this.element.addEventListener('scroll', () => this.draw());
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.draw());
    addEventListener('resize', () => this.layOut());
  }

  /** @param {FlameTree} tree @param {Box} zoomed */
  show(tree, zoomed) {
    this.tree = tree;
    this.zoomed = this.selected = zoomed;
    this.tooltip.hidden = true;
    this.layOut();
    this.element.scrollTop = Math.max(zoomed.depth - 3, 0) * ROW_HEIGHT;
    this.onSelect();
  }

  /** @param {Box} box */
  zoom(box) {
    if (box === this.zoomed) this.show(this.tree, box);
    else this.onZoom(box);
  }

  layOut() {
    const width = this.element.clientWidth;
    const scale = width / (this.zoomed.total || 1);
    this.rows = [];
    for (let box = /** @type {Box | null} */ (this.zoomed); box; box = box.parent) {
      this.rows[box.depth] = [{box, x: 0, width}];
    }
    for (let row = this.rows[this.zoomed.depth]; row.length;) {
      /** @type {Placed[]} */
      const next = [];
      for (let {box: {children}, x} of row) {
        for (const box of children) {
          if (box.total * scale < LEAST_WIDTH) break;
          next.push({box, x, width: box.total * scale});
          x += box.total * scale;
        }
      }
      if (next.length) this.rows.push(next);
      row = next;
    }
    this.sizer.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.draw();
  }

  draw() {
    const [width, height] = [this.element.clientWidth, this.element.clientHeight];
    const context = this.canvas.getContext('2d');
    if (!context) return;
    this.canvas.style.height = `${height}px`;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(this.canvas);
    const colours = new Map([...KINDS, 'match'].map((kind) => [kind, style.getPropertyValue(`--box-${kind}`)]));
    colours.set('text', style.color);
    context.font = `11.5px ${style.getPropertyValue('--code')}`;
    context.textBaseline = 'middle';
    const letter = context.measureText('m').width;

    const top = this.element.scrollTop;
    for (const row of this.rows.slice(Math.floor(top / ROW_HEIGHT), Math.ceil((top + height) / ROW_HEIGHT))) {
      for (const placed of row) this.drawBox(context, placed, colours, letter);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Placed} placed
   * @param {Map<string, string>} colours
   * @param {number} letter The width of one.
   */
  drawBox(context, {box, x, width}, colours, letter) {
    const y = box.depth * ROW_HEIGHT - this.element.scrollTop;
    const faded = box.depth < this.zoomed.depth || (this.searching && !box.matches);
    context.globalAlpha = faded ? 0.45 : 1;
    context.fillStyle = colours.get(box.matches ? 'match' : box.frame.kind) ?? '';
    context.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
    context.globalAlpha = 1;
    context.fillStyle = context.strokeStyle = colours.get('text') ?? '';
    if (box === this.selected && box !== this.zoomed) context.strokeRect(x + 0.5, y + 0.5, width - 2, ROW_HEIGHT - 2);
    if (width < LEAST_LABELLED_WIDTH) return;
    const label = fitLabel(this.tree.label(box), Math.floor((width - 8) / letter));
    context.fillText(label, x + 4, y + ROW_HEIGHT / 2, width - 8);
  }

  /** @param {MouseEvent} event @returns {Box | undefined} */
  boxAt({offsetX, offsetY}) {
    const row = this.rows[Math.floor((offsetY + this.element.scrollTop) / ROW_HEIGHT)];
    return row?.find(({x, width}) => offsetX >= x && offsetX < x + width)?.box;
  }

  /** @param {string} text @param {MouseEvent} event */
  showTooltip(text, {clientX, clientY}) {
    const {tooltip} = this;
    tooltip.textContent = text;
    tooltip.hidden = !text;
    tooltip.style.left = '0';
    const below = clientY + 18 + tooltip.offsetHeight < innerHeight;
    tooltip.style.top = `${below ? clientY + 18 : clientY - 8 - tooltip.offsetHeight}px`;
    tooltip.style.left = `${Math.max(Math.min(clientX + 12, innerWidth - tooltip.offsetWidth - 24), 0)}px`;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const {parent, children} = this.selected;
    const siblings = parent?.children ?? [];
    const place = siblings.indexOf(this.selected);
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.select(parent),
      ArrowDown: () => this.select(children[0]),
      ArrowLeft: () => this.select(siblings[place - 1]),
      ArrowRight: () => this.select(siblings[place + 1]),
      Enter: () => this.zoom(this.selected),
      Escape: () => this.zoom(this.tree.root),
    };
    if (!actions[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  }

  /** @param {Box | null | undefined} box */
  select(box) {
    if (!box) return;
    if (!this.rows[box.depth]?.some((placed) => placed.box === box)) return this.zoom(box);
    this.selected = box;
    const {scrollTop, clientHeight} = this.element;
    const y = box.depth * ROW_HEIGHT;
    this.element.scrollTop = Math.min(Math.max(scrollTop, y + ROW_HEIGHT - clientHeight), y);
    this.draw();
    this.onSelect();
  }
}

/** What says least in a label comes first. Each has a group for what to keep of it. */
const DISPENSABLE = [
  /()(?:\w+::)+|[^\s(]*\//g, // namespaces and folders
  /^()(?:block|rescue|ensure).*? in /,
  /^_\w+ \((.*)\)/, // the method that a template was compiled to
  /^()[A-Z]\w*(?=[#.])/,
];

/**
 * @param {string} label
 * @param {number} room In letters.
 * @returns {string}
 */
function fitLabel(label, room) {
  for (const dispensable of DISPENSABLE) {
    if (label.length > room) label = label.slice(0, LONGEST_LABEL).replace(dispensable, '$1');
  }
  return label.length > room ? `${label.slice(0, room - 1)}\u2026` : label;
}
