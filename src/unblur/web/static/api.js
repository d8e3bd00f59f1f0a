// The calls to the server. A refusal becomes an Error with the server's own words.

const PATIENCE = 15_000; // milliseconds after which a request for the state is taken for lost

/** The server no longer holds the photo. */
export class Gone extends Error {}

async function call(method, path, query = {}, options = {}) {
  let response, body;
  try {
    response = await fetch(`api/photos${path}?${new URLSearchParams(query)}`, { method, ...options });
    body = await response.blob();
  } catch {
    throw new Error("unblur did not answer. Check that “unblur serve” is still running.");
  }
  if (response.ok) return { body, losses: JSON.parse(response.headers.get("Unblur-Losses")) };
  throw new (response.status === 410 ? Gone : Error)(await body.text());
}

const json = async (...request) => JSON.parse(await (await call(...request)).body.text());
const asJson = (value) => ({ body: JSON.stringify(value), headers: { "Content-Type": "application/json" } });

export const upload = (file) => json("POST", "", { name: file.name }, { body: file });
export const close = ({ id }) => call("DELETE", `/${id}`, {}, { keepalive: true });

// These answer with the photo's whole state.
const ask = (method, { id, page }, path, query, options) => json(method, `/${id}${path}`, { page, ...query }, options);
export const state = (photo) => ask("GET", photo, "", {}, { signal: AbortSignal.timeout(PATIENCE) });
export const restore = (photo, recipe) => ask("POST", photo, "/restore", {}, asJson(recipe));
export const preview = (photo, recipe, viewport) => ask("POST", photo, "/preview", {}, asJson({ recipe, viewport }));
export const adjust = (photo, number, strength) => ask("POST", photo, "/adjust", { number, strength });
export const cancel = (photo) => ask("POST", photo, "/cancel");
export const remove = (photo, number) => ask("DELETE", photo, "/result", { number });
export const loadBlur = (photo, file, { strength, gamma }) =>
  ask("POST", photo, "/blur", { name: file.name, strength, gamma }, { body: file });

// These name the version of the pixels. Version 0 is the photo as it came.
export const result = ({ id }, version, format) => call("GET", `/${id}/result`, { version, format });
export const blur = ({ id }, version, format) => call("GET", `/${id}/blur`, { version, format });
export const previewPicture = ({ id }, version) => call("GET", `/${id}/preview`, { version });
export const tile = ({ id, page }, version, level, column, row) =>
  call("GET", `/${id}/tile`, { version, page, level, column, row });
