// Regions, zones, lines and boxes, drawn over a picture. All are in the pixels of a frame whose size is given.
import { h } from "./dom.js";
import { percent } from "./words.js";

const SVG = "http://www.w3.org/2000/svg";

export const place = ([x, y], [width, height]) => ({ left: `${(100 * x) / width}%`, top: `${(100 * y) / height}%` });

function box(kind, [x, y, width, height], size, text) {
  const extent = place([width, height], size);
  return h(
    `.box.${kind}`,
    { style: { ...place([x, y], size), width: extent.left, height: extent.top } },
    text && h("span", text),
  );
}

export const regionMark = (region, size, name) => region && box("region", region, size, name);

export function objectMark({ label, confidence, box: [left, top, right, bottom] }, size) {
  return box("object", [left, top, right - left, bottom - top], size, `${label} ${percent(confidence)}`);
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const overFrame = (size, shape) => svg("svg", { viewBox: `0 0 ${size.join(" ")}`, preserveAspectRatio: "none" }, shape);

export const zoneMark = (corners, size) =>
  corners?.length > 0 && overFrame(size, svg("polygon", { points: corners.join(" ") }));

/** Its arrow points "in": from the left to the right of someone who walks from its first end to its second. */
export function lineMark(line, size) {
  if (!line?.length) return null;
  const [x1, y1, x2, y2] = line.flat();
  const style = { ...place([(x1 + x2) / 2, (y1 + y2) / 2], size), rotate: `${Math.atan2(y2 - y1, x2 - x1)}rad` };
  return [overFrame(size, svg("line", { x1, y1, x2, y2 })), h(".arrow", { style })];
}

/** What one sensor looks at, and what it sees. */
export function sensorMarks({ region, zone, line, objects }, size, name) {
  const boxes = (objects ?? []).map((one) => objectMark(one, size));
  return [zoneMark(zone, size), lineMark(line, size), regionMark(region, size, name), boxes];
}
