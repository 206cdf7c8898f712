// The parts of a process's RSS as a bar, and the holders of its heap as a tree that opens.

/** @typedef {{name: string, bytes: number}} MemoryPart */

/**
 * @typedef {object} Holder
 * @property {string} name
 * @property {string} kind Its class, and how many objects the name stands for.
 * @property {string} contents What it retains, by class.
 * @property {number} objects
 * @property {number} bytes
 * @property {string} [address] Of the largest of its objects.
 * @property {string[]} sharedWith
 * @property {Holder[]} children
 * @property {number} leftOut How many more children it has.
 * @property {number} leftOutBytes
 */

const PART_COLORS = ['--series-0', '--box-gem', '--series-4', '--box-app', '--series-1', '--series-3',
                     '--series-2', '--box-stdlib', '--box-object', '--series-5'];
/** At first, this many holders of a level are shown, and one that has this share of the heap is open. */
const FIRST_HOLDERS = 10;
const OPEN_SHARE = 0.3;

/** @param {MemoryPart[]} parts @returns {HTMLElement} */
function partsPanel(parts) {
  const total = parts.reduce((sum, part) => sum + part.bytes, 0);
  const shown = parts.map((part, index) => ({...part, color: PART_COLORS[index]}))
    .filter((part) => part.bytes).sort((a, b) => b.bytes - a.bytes);
  const bar = element('div', {class: 'parts', 'aria-hidden': 'true'}, ...shown.map((part) => {
    const piece = element('span', {title: part.name});
    piece.style.flexGrow = String(part.bytes);
    piece.style.background = `var(${part.color})`;
    return piece;
  }));
  return element('div', {class: 'panel'}, bar, element('ul', {class: 'legend parts-legend'}, ...shown.map((part) =>
    legendItem(part.color, `${formatBytes(part.bytes)} (${formatShare(part.bytes, total)}) ${part.name}`))));
}

/** A tree with the keys that ARIA prescribes. A level's elements are made when it is first opened. */
class HolderTree {
  /** @param {Holder} root */
  constructor(root) {
    this.total = root.bytes;
    /** What Enter does to each item. @type {WeakMap<Element, () => void>} */
    this.actions = new WeakMap();
    this.tree = element('ul', {class: 'holders', role: 'tree', 'aria-label': 'Holders'});
    this.addChildren(this.tree, root, 0, FIRST_HOLDERS);
    this.current = this.tree.querySelector('li');
    if (this.current) this.current.tabIndex = 0;
    this.tree.addEventListener('keydown', (event) => this.onKey(event));
    this.tree.addEventListener('click', (event) => {
      const item = /** @type {Element} */ (event.target).closest('li');
      // Selecting a name to copy it ends in a click too.
      if (!item || getSelection()?.toString()) return;
      this.focus(item);
      this.actions.get(item)?.();
    });
    this.element = element('div', {class: 'panel'}, this.tree, element('p', {class: 'note'},
      'A holder retains what would be freed with it. Click one, or use the arrow keys, to open it.'));
  }

  /** @param {number} bytes @param {(Node | string)[]} label @returns {HTMLLIElement} */
  item(bytes, ...label) {
    const line = element('div', {class: 'holder'}, element('span', {class: 'size'}, formatBytes(bytes)),
                         element('span', {class: 'label'}, ...label));
    line.style.setProperty('--share', `${this.total ? (100 * bytes) / this.total : 0}%`);
    return element('li', {role: 'treeitem', tabindex: '-1'}, line);
  }

  /** @param {HTMLElement} list @param {Holder} parent @param {number} first @param {number} end */
  addChildren(list, parent, first, end) {
    list.append(...parent.children.slice(first, end).map((child) => this.holderItem(child, parent)));
    const hidden = parent.children.slice(end);
    const count = hidden.length + parent.leftOut;
    if (!count) return;
    const rest = this.item(hidden.reduce((sum, child) => sum + child.bytes, parent.leftOutBytes),
                           `${COUNT_FORMAT.format(count)} smaller ${count === 1 ? 'holder' : 'holders'}`);
    rest.className = 'rest';
    list.append(rest);
    if (!hidden.length) return;
    rest.setAttribute('aria-expanded', 'false');
    this.actions.set(rest, () => {
      rest.remove();
      this.addChildren(list, parent, end, parent.children.length);
      this.focus(list.children[end]);
    });
  }

  /** @param {Holder} holder @param {Holder} parent @returns {HTMLLIElement} */
  holderItem(holder, parent) {
    // The parent's name is just above, so only the steps after it are shown.
    const steps = holder.name.startsWith(parent.name) && holder.name.slice(parent.name.length);
    const name = steps && /^[ .[]/.test(steps) ? steps.trim() : holder.name;
    const item = this.item(holder.bytes, element('b', {title: holder.name}, name), ' ', holder.kind);
    const inside = element('div', {class: 'inside'});
    item.append(inside);
    /** @param {boolean} open */
    const setOpen = (open) => {
      if (open && !inside.firstChild) this.fill(inside, holder);
      inside.hidden = !open;
      item.setAttribute('aria-expanded', String(open));
    };
    this.actions.set(item, () => setOpen(inside.hidden));
    setOpen(holder.bytes > OPEN_SHARE * this.total);
    return item;
  }

  /** @param {HTMLElement} inside @param {Holder} holder */
  fill(inside, holder) {
    const sentences = [
      `${formatShare(holder.bytes, this.total)} of the heap: ${holder.contents}.`,
      holder.sharedWith.length ? `Also held by ${holder.sharedWith.join(', and by ')}.` : '',
      holder.address ? `Address: ${holder.address}` : '',
    ];
    const list = element('ul', {role: 'group'});
    inside.append(element('p', {class: 'note'}, sentences.join(' ')), list);
    this.addChildren(list, holder, 0, FIRST_HOLDERS);
  }

  /** @param {Element | null | undefined} item */
  focus(item) {
    if (!(item instanceof HTMLLIElement)) return;
    if (this.current) this.current.tabIndex = -1;
    this.current = item;
    item.tabIndex = 0;
    item.focus({preventScroll: true});
    item.firstElementChild?.scrollIntoView({block: 'nearest'});
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const item = this.current;
    if (!item || event.altKey || event.ctrlKey || event.metaKey) return;
    const visible = [...this.tree.querySelectorAll('li')].filter((each) => !each.closest('[hidden]'));
    const place = visible.indexOf(item);
    const isOpen = item.getAttribute('aria-expanded') === 'true';
    const toggle = () => this.actions.get(item)?.();
    /** @type {Record<string, () => void>} */
    const keys = {
      ArrowDown: () => this.focus(visible[place + 1]),
      ArrowUp: () => this.focus(visible[place - 1]),
      ArrowRight: () => (isOpen ? this.focus(item.querySelector('li')) : toggle()),
      ArrowLeft: () => (isOpen ? toggle() : this.focus(item.parentElement?.closest('li'))),
      Home: () => this.focus(visible[0]),
      End: () => this.focus(visible[visible.length - 1]),
      Enter: toggle,
      ' ': toggle,
    };
    if (!keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  }
}
