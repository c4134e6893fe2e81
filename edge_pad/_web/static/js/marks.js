// Regions, zones and boxes, drawn over a picture. All are in the pixels of a frame whose size is given.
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

export function zoneMark(corners, size) {
  if (!corners?.length) return null;
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.appendChild(document.createElementNS(SVG, "polygon")).setAttribute("points", corners.join(" "));
  return svg;
}

/** What one sensor looks at, and what it sees. */
export function sensorMarks({ region, zone, objects }, size, name) {
  return [zoneMark(zone, size), regionMark(region, size, name), (objects ?? []).map((one) => objectMark(one, size))];
}
