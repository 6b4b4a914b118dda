// What the browser tests measure in a page. Each function that looks for faults returns a list of them.
window.measure = {
  all: (selector) => [...document.querySelectorAll(selector)],
  shown: (selector) => measure.all(selector).filter((element) => element.checkVisibility()),
  texts: (selector) => measure.shown(selector).map((element) => element.innerText.replace(/\s+/g, ' ').trim()),
  boxes: (selector) => measure.shown(selector).map((element) => element.getBoundingClientRect().toJSON()),

  // It is within the screen, and nothing covers it.
  isOnScreen(element) {
    const box = element?.getClientRects()[0];
    return !!box && element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
  },

  unfold() {
    for (const fold of measure.all('details')) fold.open = true;
    for (const box of measure.all('#every-frame')) box.checked = true;
  },

  textNodes() {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (walker.nextNode()) nodes.push(walker.currentNode);
    return nodes.filter((node) => node.data.trim() && node.parentElement.checkVisibility());
  },

  // The contrast of each piece of text with what is behind it, by the formula of WCAG 2.
  contrasts() {
    const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
    const luminance = (colour) => {
      const [red, green, blue] = channels(colour).map((value) => value / 255)
          .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
      return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
    };
    const behind = (element) => {
      const colour = getComputedStyle(element).backgroundColor;
      return channels(colour)[3] === 0 ? behind(element.parentElement) : colour;
    };
    const contrast = (element, part) => {
      const both = [luminance(getComputedStyle(element, part).color), luminance(behind(element))];
      return [(Math.max(...both) + 0.05) / (Math.min(...both) + 0.05), element.outerHTML.slice(0, 80)];
    };
    const elements = new Set(measure.textNodes().map((node) => node.parentElement));
    return [...[...elements].map((element) => contrast(element)),
      ...measure.shown('#search').flatMap((box) => [contrast(box), contrast(box, '::placeholder')])];
  },

  // Text that sticks out at a side, and line numbers that are broken in two.
  badlyLaidOutText(width) {
    const faults = document.documentElement.scrollWidth > width ? ['the page scrolls sideways'] : [];
    for (const node of measure.textNodes()) {
      if (node.parentElement.matches('.bar')) continue;  // Its lane's caption has the whole name.
      const range = new Range();
      range.selectNode(node);
      const box = range.getBoundingClientRect();
      if (box.left < 0 || box.right > width) faults.push(`sticks out: ${node.data}`);
      for (const number of node.data.matchAll(/(?<=^:|\.[a-z]+:)\d+/g)) {
        range.setStart(node, number.index);
        range.setEnd(node, number.index + number[0].length);
        if (new Set([...range.getClientRects()].map((line) => line.top)).size > 1) faults.push(`broken: ${node.data}`);
      }
    }
    return faults;
  },

  overlaps(selector) {
    const boxes = measure.boxes(selector);
    const meet = (one, other) =>
      one.left < other.right && other.left < one.right && one.top < other.bottom && other.top < one.bottom;
    return boxes.flatMap((one, index) => boxes.slice(0, index).filter((other) => meet(one, other)));
  },

  // Print and forced colours may drop any background, so a shape must have a border that differs from the page.
  shapesWithoutOutline() {
    const page = getComputedStyle(document.body).backgroundColor;
    const hasOutline = (style) => ['Left', 'Top'].some((side) =>
      parseFloat(style[`border${side}Width`]) >= 1 &&
      ![page, 'rgba(0, 0, 0, 0)'].includes(style[`border${side}Color`]));
    return measure.all('.bar, .mark, .limit, .node, .edge:not(.closing)')
        .filter((shape) => !shape.closest('details:not([open])'))
        .filter((shape) => !shape.checkVisibility() || !hasOutline(getComputedStyle(shape)))
        .map((shape) => shape.outerHTML);
  },

  // A lane's caption, and each of its shapes with its left and right ends.
  lane(name) {
    const lane = measure.all('.lane').find((each) => each.querySelector('.name').innerText.trim().startsWith(name));
    const shapes = [...lane.querySelectorAll('.track > *')];
    return {caption: lane.querySelector('.caption').innerText,
      ...Object.fromEntries(shapes.map((shape) => [shape.className, shape.getBoundingClientRect().toJSON()]))};
  },
};
