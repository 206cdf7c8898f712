// Builds elements. Strings only ever become text nodes, so no name can be taken for markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** @param {string} label @param {() => void} action @returns {HTMLButtonElement} */
function button(label, action) {
  const node = element('button', {type: 'button'}, label);
  node.addEventListener('click', action);
  return node;
}

/** @param {string} label @param {string} key Where the address has its text. @returns {HTMLInputElement} */
function searchField(label, key) {
  const node = element('input', {type: 'search', placeholder: label, 'aria-label': label, autocomplete: 'off'});
  node.addEventListener('input', () => address.change({[key]: node.value}, key));
  address.follow([key], node, () => {
    if (node.value !== address.get(key)) node.value = address.get(key);
  });
  return node;
}

/**
 * The text of a search field, to compare with names in lower case.
 * @param {string} key
 * @returns {string}
 */
function queryOf(key) {
  return address.get(key).trim().toLowerCase();
}

/** @param {string} variable The colour's CSS variable. @param {string} label @returns {HTMLElement} */
function legendItem(variable, label) {
  const swatch = element('span', {class: 'swatch'});
  swatch.style.background = `var(${variable})`;
  return element('li', {}, swatch, label);
}

/** @param {[string, string][]} facts @returns {HTMLElement} */
function factList(facts) {
  return element('dl', {class: 'facts'}, ...facts.map(([name, text]) =>
    element('div', {}, element('dt', {}, name), element('dd', {}, text))));
}

/** A row of buttons, of which the address says which is pressed. */
class Choice {
  /**
   * @param {string} name
   * @param {string} key
   * @param {string[]} labels
   * @param {number} usual The one that is pressed unless the address names another.
   * @param {Record<string, string>} alsoChanges
   */
  constructor(name, key, labels, usual, alsoChanges = {}) {
    this.key = key;
    this.values = labels.map(slug);
    this.usual = usual;
    this.buttons = labels.map((label) => button(label, () => address.change({...alsoChanges, [key]: slug(label)})));
    this.element = element('div', {class: 'choice', role: 'group', 'aria-label': name}, ...this.buttons);
    address.follow([key], this.element, () =>
      this.buttons.forEach((node, each) => node.setAttribute('aria-pressed', String(each === this.index))));
  }

  /** @returns {number} */
  get index() {
    const index = this.values.indexOf(address.get(this.key));
    return index < 0 ? this.usual : index;
  }
}
