// A sensor's picture. Whatever is too old is taken off the screen, so that nothing stale looks live.

import { repeat, request } from "./api.js";

export const STALE_MS = 3000;

export const isLive = (sensor) => Boolean(sensor?.up) && 1000 * (sensor.frame_age_s ?? Infinity) < STALE_MS;

// `sensor` gives the name of the one to show, if it is live. Several views share the daemon's time for one.
// `drawn` is given the headers of each picture.
export function streamView(canvas, sensor, signal, views = 1, drawn = () => {}) {
  let shown, askedMs = -Infinity;
  const hideIfStale = () => canvas.classList.toggle("stale", !shown || shown !== sensor() || Date.now() - askedMs > STALE_MS);
  repeat(signal, 200, hideIfStale);
  repeat(signal, Math.min(70 * views, 1000), async () => {
    const [name, beganMs] = [sensor(), Date.now()];
    if (!name || document.hidden) return;
    const path = `sensors/${encodeURIComponent(name)}/view?width=${views > 2 ? 320 : 640}`;
    const { headers, data } = await request(path, { signal, read: "blob", ms: STALE_MS, priority: "low" });
    const picture = await createImageBitmap(data);
    Object.assign(canvas, { width: picture.width, height: picture.height });
    canvas.getContext("2d").drawImage(picture, 0, 0);
    picture.close();
    [shown, askedMs] = [name, beganMs];
    hideIfStale();
    drawn(headers);
  });
}
