// Numbers, dates and names as the server's pages print them.

const METRIC_NAMES = JSON.parse(document.body.dataset.metrics);
const VERDICTS = JSON.parse(document.body.dataset.verdicts);

export const metricName = (name) => (Object.hasOwn(METRIC_NAMES, name) ? METRIC_NAMES[name] : name);
export const verdictOf = (code) => (Object.hasOwn(VERDICTS, code) ? VERDICTS[code] : ["neutral", code]);
export const capital = (words) => words.charAt(0).toUpperCase() + words.slice(1);

export function counted(count, singular, plural = `${singular}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;
}

// `size` is a typical score, which settles the decimals.
export function score(value, size = value, signDisplay = "negative") {
  if (value === null || value === undefined) return "–";
  const power = size ? Math.floor(Math.log10(Math.abs(size))) : 0;
  const decimals = power < -2 ? Math.min(12, 2 - power) : Math.max(0, Math.min(4, 4 - power));
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value.toLocaleString("en", { ...digits, signDisplay }).replace("-", "−");
}

export const gain = (value, size) => score(value, size, "exceptZero");

export function moment(time) {
  return new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

export function fileSize(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
