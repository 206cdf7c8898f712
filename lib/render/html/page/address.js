// The view lives in the fragment of the page's address, so that it survives a reload, can be sent
// to somebody, and Back undoes a step. Controls only change the address, and panels follow it.
// Anyone can write a fragment: its values are compared with the page's data, or shown as text.

/** @typedef {{keys: string[], panel: HTMLElement, show: () => void, shown?: string}} Follower */

class Address {
  constructor() {
    this.values = new URLSearchParams();
    /** @type {Follower[]} */
    this.followers = [];
    /** The key of the field whose text was the last step. */
    this.typingIn = '';
  }

  /** @param {string} key @returns {string} */
  get(key) {
    return this.values.get(key) ?? '';
  }

  /**
   * Has `show` called at the start, and whenever one of the keys changes.
   * @param {string[]} keys
   * @param {HTMLElement} panel
   * @param {() => void} show
   */
  follow(keys, panel, show) {
    this.followers.push({keys, panel, show});
  }

  /** Call it once the panels are in the document. It scrolls to the one that was changed last. */
  start() {
    addEventListener('popstate', () => this.read());
    this.read();
    const last = [...this.values.keys()].pop() ?? '';
    this.followers.find(({keys}) => keys.includes(last))?.panel.closest('.panel')?.scrollIntoView({block: 'nearest'});
  }

  read() {
    this.values = new URLSearchParams(location.hash.slice(1));
    this.typingIn = '';
    this.notify();
  }

  notify() {
    for (const follower of this.followers) {
      const state = JSON.stringify(follower.keys.map((key) => this.get(key)));
      if (state === follower.shown) continue;
      follower.shown = state;
      follower.show();
    }
  }

  /**
   * Takes one step. All that is typed into a field without a break is one step too.
   * @param {Record<string, string>} changes An empty value removes its key.
   * @param {string} typingIn
   */
  change(changes, typingIn = '') {
    const entries = Object.entries(changes);
    if (entries.every(([key, value]) => this.get(key) === value)) return;
    for (const [key, value] of entries) {
      this.values.delete(key);
      if (value) this.values.set(key, value);
    }
    const continues = typingIn !== '' && typingIn === this.typingIn;
    this.typingIn = typingIn;
    history[continues ? 'replaceState' : 'pushState'](null, '', `#${this.values}`);
    this.notify();
  }
}

const address = new Address();

/**
 * A name as a key, a value or an id has it.
 * @param {string} name
 * @returns {string}
 */
function slug(name) {
  return name.toLowerCase().replaceAll(' ', '-');
}
