// How figures are written.

/** @param {?number} n */
export const count = (n) => (n === null ? "unknown" : Math.round(n).toLocaleString("en"));

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${ms.toFixed(1)} ms`;
  if (ms < 120e3) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7200e3 ? `${count(ms / 60e3)} minutes` : `${count(ms / 3600e3)} hours`;
}

/** @param {number} bytes */
export const size = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

/** In the browser's time zone, and with the date unless that is today. @param {number} ms */
export function clock(ms) {
  const time = new Date(ms);
  const today = time.toDateString() === new Date().toDateString();
  return today ? time.toLocaleTimeString("en-GB") : time.toLocaleString("sv");
}
