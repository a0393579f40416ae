// A fit as a job, with its progress.
import { byId } from "./dom.js";
import { capital } from "./format.js";
import { call } from "./service.js";

const POLL_MS = 300;
const PATIENCE_MS = 4000;

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function cancelJob(job) {
  return call(`jobs/${job.id}`, { method: "DELETE" }).catch((error) => {
    throw { ...error, afterCancel: true };
  });
}

// The fit's answer, or null if it was cancelled.
export async function runFit(body, signal, showProgress) {
  const post = (headers) => call("fit-weights", { method: "POST", body, signal, headers });
  showProgress("Sending the files…");
  let job = await post({ Prefer: "respond-async" });
  const queuedAt = Date.now();
  // On Postgres only a worker takes jobs, and there may be none.
  let skipsQueue = false;
  byId("skip-queue").onclick = () => (skipsQueue = true);
  try {
    while (["queued", "running"].includes(job.status) && !signal.aborted && !skipsQueue) {
      const isQueued = job.status === "queued";
      const stage = isQueued ? "Waiting in the queue" : capital(job.stage ?? "starting");
      showProgress(job.progress ? `${stage}, ${Math.round(100 * job.progress)}%` : `${stage}…`, job.progress);
      byId("unclaimed").hidden = !isQueued || Date.now() - queuedAt < PATIENCE_MS;
      await pause(POLL_MS);
      job = await call(`jobs/${job.id}`);
    }
  } finally {
    byId("unclaimed").hidden = true;
  }
  if (job.status === "succeeded") return job.result;
  if (job.status === "failed") throw job.error;
  if (job.status === "cancelled") return null;
  await cancelJob(job);
  if (signal.aborted) return null;
  showProgress("Fitting…");
  return post({});
}
