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
  document.body.append(factList(data.facts));
  for (const warning of data.warnings) document.body.append(element('p', {class: 'warning'}, warning));
  if (data.remark) document.body.append(element('p', {}, data.remark));
  document.body.append(...(data.cards ?? []).map(cardPanel));

  /** @param {string} title @param {HTMLElement[]} panels */
  const addSection = (title, panels) => {
    const id = title.toLowerCase().replaceAll(' ', '-');
    links.append(element('a', {href: `#${id}`}, title));
    document.body.append(element('section', {id}, element('h2', {}, title), ...panels));
  };

  const flame = data.flame && new FlamePanel(data.flame);
  if (flame) addSection('Flame graph', [flame.element]);
  if (data.parts) addSection('Resident memory', [partsPanel(data.parts)]);
  if (data.holders) addSection('Holders', [new HolderTree(data.holders).element]);
  if (data.timeline) addSection('Over time', [timelinePanel(data.timeline)]);
  for (const section of data.sections) {
    addSection(section.title, sectionPanels(section, data.rows ?? USUAL_ROWS, flame?.findRow.bind(flame)));
  }
  flame?.start();
}

showPage(JSON.parse(document.getElementById('data')?.textContent ?? ''));
