// Calls to the service. A failure is thrown as its own {code, message, field, template}.

// Without any credentials of the page's own address, which fetch refuses.
const ROOT = new URL(document.body.dataset.root, location.origin + location.pathname);

export const address = (path) => new URL(path, ROOT);
export const reportOf = (id) => address(`combiners/${encodeURIComponent(id)}/report`);

export async function call(path, { headers, ...options } = {}) {
  const request = { ...options, headers: { "Stackweights-Templates": "true", ...headers } };
  const response = await fetch(address(path), request).catch(() => {
    throw { message: "The service did not answer, or a file changed after it was chosen." };
  });
  const body = await response.json().catch(() => null);
  if (response.ok && (body || response.status === 204)) return body;
  throw body?.error ?? { message: `The service's answer, of status ${response.status}, is broken.` };
}

export function send(method, path, fields) {
  const headers = { "Content-Type": "application/json" };
  return call(path, { method, headers, body: JSON.stringify(fields) });
}
