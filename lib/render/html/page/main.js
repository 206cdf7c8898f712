// Puts the page together.

/** @param {Card} card @returns {HTMLElement} */
function cardPanel(card) {
  const notes = card.notes.flatMap(({label, text, source}) => [
    element('dt', {}, label),
    element('dd', {}, text, ...(source ? [element('code', {}, source)] : [])),
  ]);
  return element('article', {class: 'panel card'}, element('h3', {}, card.title), element('dl', {}, ...notes));
}

/** @param {PageData} data */
function showPage(data) {
  const links = element('nav');
  document.title = `${data.title} - memprof`;
  document.body.append(element('header', {}, element('h1', {}, data.title), links));
  for (const sentence of data.answer ?? []) document.body.append(element('p', {class: 'answer'}, sentence));
  for (const warning of data.warnings) document.body.append(element('p', {class: 'warning'}, warning));
  document.body.append(...(data.cards ?? []).map(cardPanel), factList(data.facts));
  if (data.remark) document.body.append(element('p', {}, data.remark));

  /** @param {string} title @param {HTMLElement[]} panels */
  const addSection = (title, panels) => {
    const heading = element('h2', {tabindex: '-1'}, title);
    const link = element('a', {href: `#${slug(title)}`}, title);
    // Following the link would replace the view that the address holds.
    link.addEventListener('click', (event) => {
      event.preventDefault();
      heading.focus({preventScroll: true});
      heading.scrollIntoView();
    });
    links.append(link);
    document.body.append(element('section', {id: slug(title)}, heading, ...panels));
  };

  const flame = data.flame && new FlamePanel(data.flame);
  if (flame) addSection('Flame graph', [flame.element]);
  if (data.parts) addSection('Resident memory', [partsPanel(data.parts)]);
  if (data.holders) addSection('Holders', [new HolderTree(data.holders).element]);
  if (data.timeline) addSection('Over time', [timelinePanel(data.timeline)]);
  const limit = data.rows ?? USUAL_ROWS;
  for (const section of data.sections) {
    if (!section.tab) addSection(section.title, section.tables.map((table) => tablePanel(table, section, limit)));
    else if (flame) addSection(section.title, [groupingsPanel(section, limit, flame)]);
  }
  address.start();
}

showPage(JSON.parse(document.getElementById('data')?.textContent ?? ''));
