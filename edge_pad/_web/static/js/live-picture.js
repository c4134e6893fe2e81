// A camera's live picture. It is fetched only while it is on the screen, and one frame at a time.
import { repeat, request, url } from "./api.js";
import { h, loading, redraw } from "./dom.js";
import { sensorMarks } from "./marks.js";
import { onStatus } from "./status.js";
import { sentence } from "./words.js";

const PAUSE_MS = 200; // five pictures a second look live, and leave a small board time for its sensors
const PATIENCE_MS = 8000;

/** `shows` says, by a sensor's name, whether its region, zone and boxes are drawn. */
export function livePicture(camera, signal, shows = () => true) {
  const canvas = h("canvas", { role: "img", "aria-label": `Live picture of ${camera}` });
  const marks = h(".layer.marks");
  const cover = h(".cover");
  const element = h(".picture", canvas, marks, cover);
  let state,
    visible,
    shown = "";

  async function fetchPicture() {
    if (!visible || !state?.online) return;
    const width = Math.round(element.clientWidth * devicePixelRatio);
    const response = await request(url("picture", { camera, width, after: shown }), {}, PATIENCE_MS);
    if (response.status === 204) return;
    const bitmap = await createImageBitmap(await response.blob());
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height }).getContext("2d").drawImage(bitmap, 0, 0);
    bitmap.close();
    shown = response.headers.get("X-Frame");
    redraw(marks, JSON.parse(response.headers.get("X-Marks")), ({ size, sensors }) =>
      Object.entries(sensors).map(([name, sensor]) => shows(name) && sensorMarks(sensor, size, name)),
    );
    drawCover();
  }

  function drawCover() {
    redraw(cover, [state?.online, state?.error, !shown], ([online, error, blank]) => {
      if (error)
        return [
          h("strong", "This camera is down"),
          h("p", sentence(error)),
          !error.includes("is over") && h("p", "It is tried again by itself."),
        ];
      return (!online || blank) && loading("Connecting");
    });
  }

  onStatus((status) => {
    state = status.cameras[camera];
    if (state?.size) element.style.setProperty("--shape", state.size.join(" / "));
    drawCover();
  }, signal);
  const observer = new IntersectionObserver((changes) => (visible = changes.at(-1).isIntersecting));
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
  repeat(() => fetchPicture().catch(() => {}), PAUSE_MS, signal); // the status says why a picture fails
  return element;
}
