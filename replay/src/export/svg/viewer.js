// Zoom and search for a flame graph. Names reach the page only as text nodes, never as markup.
/**
 * @typedef {{id: number, name: number, depth: number, total: number, own: number, calls: number, mark: number,
 *   parent: Block, offset: number, filled: number, end: number, hides?: boolean}} Block
 */
(() => {
  const SVG = 'http://www.w3.org/2000/svg', HTML = 'http://www.w3.org/1999/xhtml';
  const HINT = 'Click to zoom, / to search, Esc to go back';
  const root = document.documentElement;
  const byId = (/** @type {string} */ id) => /** @type {Element} */ (document.getElementById(id));
  const data = JSON.parse(byId('data').textContent), {layout} = data;

  // Each block comes before those below it, and `end` is the first one that is not below it.
  const /** @type {Block[]} */ blocks = [], /** @type {Block[]} */ path = [];
  for (const [name, depth, total, own, calls, mark] of data.blocks) {
    for (const closed of path.splice(depth)) closed.end = blocks.length;
    const parent = path[depth - 1], offset = parent?.filled ?? 0;
    if (parent) parent.filled += total;
    const block = {id: blocks.length, name, depth, total, own, calls, mark, parent, offset, filled: offset, end: 0};
    blocks.push(block);
    path.push(block);
  }
  for (const block of path) block.end = blocks.length;

  let focus = blocks[0], /** @type {boolean[] | null} */ matches = null;

  /** @type {(parent: Node, space: string, tag: string, attributes?: Object, text?: string) => any} */
  function add(parent, space, tag, attributes = {}, text = '') {
    const element = document.createElementNS(space, tag);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    element.textContent = text;
    return parent.appendChild(element);
  }

  const panel = add(byId('header'), SVG, 'foreignObject', {width: '100%', height: layout.top});
  const controls = add(panel, HTML, 'div', {id: 'controls'});
  const matched = add(controls, HTML, 'span', {id: 'matched'});
  const search = add(controls, HTML, 'input', {placeholder: 'Search, or a regex', 'aria-label': 'Search'});
  const reset = add(controls, HTML, 'button', {}, 'Reset zoom');
  const details = add(panel, HTML, 'div', {id: 'details'});

  /** @type {(value: number) => string} */
  function amount(value) {
    if (layout.unit !== 'Nanos') return value.toLocaleString('en') + (layout.unit === 'Bytes' ? ' B' : '');
    const [unit, name] = value < 1e6 ? [1e3, 'us'] : value < 1e9 ? [1e6, 'ms'] : [1e9, 's'];
    return `${(value / unit).toFixed(3)} ${name}`;
  }
  /** @type {(part: number, whole: number) => string} */
  const share = (part, whole) => `${(100 * part / (whole || 1)).toFixed(2)}%`;

  // The longest form of a name that takes at most `room` characters, or else the beginning of the shortest.
  /** @type {(forms: string[], room: number) => string} */
  function label(forms, room) {
    if (room < 3) return '';
    return forms.find(form => form.length <= room) ?? `${[...forms[forms.length - 1]].slice(0, room - 1).join('')}…`;
  }

  /** @type {(layer: Node, block: Block, x: number, width: number, classes: string) => void} */
  function drawBlock(layer, block, x, width, classes) {
    const [name, color, , shortForms] = data.names[block.name], y = layout.top + block.depth * layout.row;
    if (matches) classes += matches[block.name] ? ' match' : block.hides ? ' other holds' : ' other';
    const group = add(layer, SVG, 'g', {class: width < 2 ? `${classes} thin` : classes});
    group.block = block;
    add(group, SVG, 'title', {}, `${name} (${amount(block.total)}, ${share(block.total, blocks[0].total)})`);
    add(group, SVG, 'rect', {x, y, width, height: layout.row - 1, fill: color});
    const text = label([name, ...shortForms], Math.floor((width - 6) / layout.character));
    if (text) add(group, SVG, 'text', {x: x + 3, y: y + 12}, text);
  }

  function draw() {
    const inner = (root.clientWidth || innerWidth) - 2 * layout.margin, scale = inner / (focus.total || 1);
    const shown = [];
    for (let id = focus.id; id < focus.end;) {
      const block = blocks[id];
      block.hides = false;
      if (block === focus || block.total * scale >= layout.narrowest) {
        shown.push(block);
        id++;
        continue;
      }
      // A match that is too narrow to draw outlines the box that has to be zoomed into.
      for (; id < block.end; id++) if (matches?.[blocks[id].name]) block.parent.hides = true;
    }
    const layer = document.createDocumentFragment();
    for (let block = focus.parent; block; block = block.parent) {
      block.hides = false;
      drawBlock(layer, block, layout.margin, inner, 'above');
    }
    let rows = 0;
    for (const block of shown) {
      const width = block === focus ? inner : block.total * scale;
      drawBlock(layer, block, layout.margin + (block.offset - focus.offset) * scale, width, '');
      rows = Math.max(rows, block.depth + 1);
    }
    byId('boxes').replaceChildren(layer);
    root.setAttribute('height', layout.top + rows * layout.row + layout.margin);
    reset.disabled = focus === blocks[0];
    matched.textContent = matches ? `${share(matchedTime(), focus.total)} matched` : '';
  }

  // A match inside another counts once.
  function matchedTime() {
    let time = 0;
    for (let id = focus.id; id < focus.end;) {
      const block = blocks[id];
      if (matches?.[block.name]) time += block.total;
      id = matches?.[block.name] ? block.end : id + 1;
    }
    return time;
  }

  // Names are full of brackets and stars, so the text counts both as it is and as a pattern.
  // It is sensitive to case only if it has a capital.
  /** @type {(text: string) => void} */
  function find(text) {
    const anyCase = text === text.toLowerCase();
    let /** @type {RegExp | null} */ pattern = null;
    try { pattern = new RegExp(text, anyCase ? 'i' : ''); } catch { /* It can only be literal. */ }
    const fits = (/** @type {string[]} */ [name]) =>
      (anyCase ? name.toLowerCase() : name).includes(text) || Boolean(pattern?.test(name));
    matches = text ? data.names.map(fits) : null;
  }

  /** @type {(block: Block | null) => void} */
  function describe(block) {
    details.replaceChildren();
    details.className = block ? 'busy' : '';
    if (!block) return add(details, HTML, 'span', {class: 'quiet'}, HINT);
    const [name, , source] = data.names[block.name];
    const facts = [`${amount(block.total)}${['', ', estimated', ', sampled'][block.mark]} (${share(block.total, blocks[0].total)})`];
    facts.push(`self ${amount(block.own)}`);
    if (block.calls) facts.push(`${block.calls.toLocaleString('en')} call${block.calls === 1 ? '' : 's'}`);
    add(details, HTML, 'span', {id: 'name'}, name);
    add(details, HTML, 'span', {}, facts.join('  ·  '));
    add(details, HTML, 'span', {id: 'source', class: 'quiet'}, source.split('/').slice(-3).join('/'));
  }

  // The address holds the zoom and the search, so a link keeps them and Back undoes a zoom.
  /** @type {(method: 'pushState' | 'replaceState') => void} */
  function remember(method) {
    const state = new URLSearchParams();
    if (focus.id) state.set('zoom', `${focus.id}`);
    if (search.value) state.set('search', search.value);
    try { history[method](null, '', `#${state}`); } catch { /* A sandbox may forbid it. */ }
  }

  function recall() {
    const state = new URLSearchParams(location.hash.slice(1));
    focus = blocks[Number(state.get('zoom'))] ?? blocks[0];
    search.value = state.get('search') ?? '';
    find(search.value);
    draw();
  }

  /** @type {(block: Block) => void} */
  function zoom(block) {
    focus = block;
    remember('pushState');
    draw();
  }

  /** @type {(text: string) => void} */
  function searchFor(text) {
    search.value = text;
    find(text);
    remember('replaceState');
    draw();
  }

  /** @type {(event: any) => Block} */
  const blockAt = event => event.target.parentNode.block;
  byId('boxes').addEventListener('click', event => blockAt(event) && zoom(blockAt(event)));
  byId('boxes').addEventListener('mouseover', event => describe(blockAt(event)));
  byId('boxes').addEventListener('mouseout', () => describe(null));
  reset.addEventListener('click', () => zoom(blocks[0]));
  search.addEventListener('input', () => searchFor(search.value));
  addEventListener('keydown', event => {
    if (event.key === 'Escape') {
      search.blur();
      if (search.value) searchFor(''); else if (focus.id) zoom(blocks[0]);
    } else if (event.key === '/' && event.target !== search || event.key === 'f' && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      search.focus();
      search.select();
    }
  });
  addEventListener('scroll', () => byId('header').setAttribute('transform', `translate(0 ${scrollY})`));
  addEventListener('popstate', recall);

  root.removeAttribute('viewBox');
  root.setAttribute('width', '100%');
  describe(null);
  recall();
  // The width also changes when a zoom makes the scroll bar come or go.
  let width = root.clientWidth;
  const refit = () => { if (width !== (width = root.clientWidth)) draw(); };
  new ResizeObserver(refit).observe(panel);
})();
