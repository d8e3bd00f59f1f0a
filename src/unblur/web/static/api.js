// The calls to the server. A refusal becomes an Error with the server's own words.

async function call(method, path, query = {}, options = {}) {
  let response;
  try {
    response = await fetch(`api/photos${path}?${new URLSearchParams(query)}`, { method, ...options });
  } catch {
    throw new Error("unblur did not answer. Check that “unblur serve” is still running.");
  }
  if (response.ok) return response;
  throw new Error(await response.text());
}

const json = async (...request) => (await call(...request)).json();

export const upload = (file) => json("POST", "", { name: file.name }, { body: file });
export const close = (id) => call("DELETE", `/${id}`, {}, { keepalive: true });
export const state = (id, page) => json("GET", `/${id}`, { page });
export const estimate = (id, method, strength, region) =>
  call("POST", `/${id}/estimate`, [["method", method], ["strength", strength], ...region.map((n) => ["region", n])]);
export const restore = (id, strength) => call("POST", `/${id}/restore`, { strength });
export const cancel = (id) => call("POST", `/${id}/cancel`);
export const loadKernel = (id, file, strength) =>
  call("POST", `/${id}/kernel`, { name: file.name, strength }, { body: file });
export const kernel = (id) => call("GET", `/${id}/kernel`);
export const result = (id, format) => call("GET", `/${id}/result`, { format });

/** Version 0 is the photo as it came; each result has a higher one. */
export const tile = (id, version, page, level, column, row) =>
  call("GET", `/${id}/tile`, { version, page, level, column, row });
