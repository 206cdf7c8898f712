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

/**
 * @param {string} label
 * @param {(query: string) => void} action Gets the text in lower case.
 * @returns {HTMLInputElement}
 */
function searchField(label, action) {
  const node = element('input', {type: 'search', placeholder: label, 'aria-label': label});
  node.addEventListener('input', () => action(node.value.trim().toLowerCase()));
  return node;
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

/** A row of buttons, of which one is pressed. */
class Choice {
  /**
   * @param {string} name
   * @param {string[]} labels
   * @param {number} index
   * @param {() => void} onChange
   */
  constructor(name, labels, index, onChange) {
    this.index = index;
    this.buttons = labels.map((label, chosen) => button(label, () => {
      this.select(chosen);
      onChange();
    }));
    this.element = element('div', {class: 'choice', role: 'group', 'aria-label': name}, ...this.buttons);
    this.select(index);
  }

  /** @param {number} index */
  select(index) {
    this.index = index;
    this.buttons.forEach((node, each) => node.setAttribute('aria-pressed', String(each === index)));
  }
}
