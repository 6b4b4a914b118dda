// The page can be read without this script. It adds the search, the copy buttons, and the opening of folds for print.
// Text from the page and from the address is only ever used as text, never as markup or as a pattern.
'use strict';

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

async function copy(box) {
  const text = box.querySelector('pre');
  const status = box.querySelector('[role=status]');
  try {
    await navigator.clipboard.writeText(text.textContent);
    status.textContent = 'Copied.';
  } catch {
    // A page that is served over plain HTTP has no clipboard, and a browser may refuse it to any other.
    box.querySelector('details').open = true;
    getSelection().selectAllChildren(text);
    status.textContent = 'The browser did not allow that. The text is selected: copy it from here.';
  }
}

function setUpCopying() {
  for (const box of all('.copy')) {
    const button = box.querySelector('button');
    button.hidden = false;
    button.addEventListener('click', () => copy(box));
  }
}

function setUpPrinting() {
  let opened = [];
  addEventListener('beforeprint', () => {
    opened = all('details:not([open])');
    for (const fold of opened) fold.open = true;
  });
  addEventListener('afterprint', () => {
    for (const fold of opened) fold.open = false;
  });
}

// The lower-case text of each group of threads, in the parts that a word can be looked for in.
function indexGroups() {
  const textOf = (elements) => elements.map((element) => element.textContent).join('\n').toLowerCase();
  return all('.group').map((element) => ({
    element,
    wasOpen: element.open,
    calls: textOf(all('.frame > :not(.path), .stack > :not(.frame, .recursion)', element)),
    paths: textOf(all('.path', element)),
    threads: all('.thread', element).map((row) => {
      const lines = [...(element.matches('.alone') ? all('summary', element) : []), ...row.children];
      return {row, lines, id: row.id.slice('thread-'.length), text: textOf(lines)};
    }),
  }));
}

// A word is a thread's id if there is such a thread. Otherwise it is looked for in what is shown, and only failing
// that in the paths, because nearly every stack has the program's folder in it.
function termFor(word, groups) {
  const byId = {word, isId: true, test: (group, thread) => thread.id === word};
  const byText = {word, test: (group, thread) => thread.text.includes(word) || group.calls.includes(word)};
  const isInTextOrPath = (group, thread) => byText.test(group, thread) || group.paths.includes(word);
  const byPath = {word, isPath: true, test: isInTextOrPath};
  if (word.includes('/')) return byPath;
  const matchesAny = ({test}) => groups.some((group) => group.threads.some((thread) => test(group, thread)));
  return [byId, byText].find(matchesAny) ?? byPath;
}

function findThreads(query, groups) {
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean).map((word) => termFor(word, groups));
  const found = groups.map((group) => group.threads.filter((thread) => terms.every(({test}) => test(group, thread))));
  return {terms, found, count: found.reduce((sum, threads) => sum + threads.length, 0)};
}

// Marks the word wherever it is in the element, even across child elements. Returns whether it was there.
function markWord(element, word) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  // A few letters have a longer lower case. Those are left as they are, so that the offsets hold.
  const lower = (letter) => (letter.toLowerCase().length === letter.length ? letter.toLowerCase() : letter);
  const start = [...element.textContent].map(lower).join('').indexOf(word);
  if (start < 0) return false;
  let offset = 0;
  for (const node of nodes) {
    const from = Math.max(start - offset, 0);
    const to = Math.min(start + word.length - offset, node.length);
    offset += node.length;
    if (from >= to) continue;
    const range = new Range();
    range.setStart(node, from);
    range.setEnd(node, to);
    range.surroundContents(document.createElement('mark'));
  }
  return true;
}

function markGroup(group, threads, terms) {
  const rowsMarked = 100;
  for (const {word, isId, isPath} of terms) {
    for (const {lines} of threads.slice(0, rowsMarked)) lines.forEach((line) => markWord(line, word));
    if (isId) continue;
    for (const part of all(isPath ? '.frame > *' : '.frame > :not(.path)', group.element)) {
      if (!markWord(part, word)) continue;
      part.classList.add('found');
      part.parentElement.classList.add('found');
    }
  }
}

function unmark(section) {
  for (const mark of all('mark', section)) {
    const parent = mark.parentNode;
    mark.replaceWith(...mark.childNodes);
    parent.normalize();
  }
  for (const element of all('.found', section)) element.classList.remove('found');
}

function describeCount(count, total) {
  if (count === 0) return 'No thread matches.';
  return `${count} of ${total} ${total === 1 ? 'thread' : 'threads'} ${count === 1 ? 'matches' : 'match'}.`;
}

function setUpSearch(section) {
  const groupsOpened = 30;  // Opening and marking a thousand stacks at each key would take seconds.
  const box = section.querySelector('#search');
  const status = section.querySelector('#count');
  const whole = status.textContent;
  let groups;
  const find = (query) => findThreads(query, (groups ??= indexGroups()));

  function show(query) {
    const {terms, found, count} = find(query);
    const isSearch = terms.length > 0;
    unmark(section);
    section.classList.toggle('searched', isSearch);
    let opened = 0;
    groups.forEach((group, index) => {
      const threads = new Set(found[index]);
      group.element.hidden = threads.size === 0;
      group.element.open = isSearch ? threads.size > 0 && ++opened <= groupsOpened : group.wasOpen;
      for (const thread of group.threads) {
        thread.row.hidden = !threads.has(thread);
        thread.row.classList.toggle('found', isSearch && threads.has(thread));
      }
      if (isSearch && group.element.open) markGroup(group, found[index], terms);
    });
    status.textContent = isSearch ? describeCount(count, all('.thread', section).length) : whole;
    if (!isSearch) return;
    section.scrollIntoView();
    section.querySelector('mark')?.scrollIntoView({block: 'nearest'});
  }

  // A plus sign stands for itself, as in libstdc++. In links of the first release it could stand for a space.
  function queryInAddress() {
    const raw = location.hash.match(/^#(?:.*&)?search=([^&]*)/)?.[1] ?? '';
    const literal = new URLSearchParams('q=' + raw.replaceAll('+', '%2B')).get('q');
    const spaced = new URLSearchParams('q=' + raw).get('q');
    return literal !== spaced && find(literal).count === 0 && find(spaced).count > 0 ? spaced : literal;
  }

  function followAddress() {
    const query = queryInAddress();
    if (query !== '' || section.classList.contains('searched')) show(query);
    box.value = query;
    const target = document.getElementById(location.hash.slice(1));
    const group = target?.closest('.group');
    if (group) {
      group.open = true;
      target.tabIndex = -1;
      (group.matches('.alone') ? group.querySelector('summary') : target).focus({preventScroll: true});
      group.scrollIntoView();
    }
    target?.scrollIntoView({block: group ? 'nearest' : 'start'});
  }

  box.hidden = false;
  box.addEventListener('input', () => {
    show(box.value);
    const query = new URLSearchParams({search: box.value}).toString().replaceAll('+', '%20');
    history.replaceState(null, '', box.value.trim() === '' ? '#threads' : '#' + query);
  });
  addEventListener('hashchange', followAddress);
  addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target === box || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    box.focus();
  });
  followAddress();
}

setUpCopying();
setUpPrinting();
if (document.getElementById('threads')) setUpSearch(document.getElementById('threads'));
