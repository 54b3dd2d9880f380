// Making elements. Text only ever goes in as text: the page's policy forbids the other ways.

export const $ = (id) => document.getElementById(id);

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Put an element over [x1, y1, x2, y2], or at [x, y], in shares of its parent. */
export function placed(element, [x1, y1, x2, y2]) {
  const percent = (share) => `${100 * share}%`;
  Object.assign(element.style, { left: percent(x1), top: percent(y1) });
  if (x2 !== undefined) {
    Object.assign(element.style, { width: percent(x2 - x1), height: percent(y2 - y1) });
  }
  return element;
}

/** Hand shares of the picture to the style sheet, which can keep a label inside it. */
export function withShares(element, shares) {
  for (const [name, share] of Object.entries(shares)) element.style.setProperty(`--${name}`, share);
  return element;
}
