// Times by the daemon's clock and in the site's time zone, whatever the browser's own are.

export const site = { zone: "UTC", aheadMs: 0 };
let format;

export function setClock({ time, time_zone: timeZone }) {
  if (!format || site.zone !== timeZone) {
    format = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" }); // 2030-12-31 17:00:00
  }
  Object.assign(site, { zone: timeZone, aheadMs: Date.parse(time) - Date.now() });
}

export const now = () => Date.now() + site.aheadMs;

export const moment = (time) => format.format(new Date(time));

export const day = (time) => (time ? moment(time).slice(0, 10) : "");

// A start or an expiry, with its time of day only where that is not the beginning or the end of the day.
export const limit = (time) => (time ? moment(time).replace(/ (00:00:00|23:59:59)$/, "") : "");

export function age(time) {
  const seconds = Math.max(0, (now() - Date.parse(time)) / 1000);
  const [size, unit] = [[86_400, "d"], [3600, "h"], [60, "min"]].find(([each]) => seconds >= each) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit} ago`;
}
