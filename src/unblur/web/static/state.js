// All that the page knows, and what follows from it. Everything on the screen, and the target of
// every download, is worked out from here; nothing is remembered in the elements.

export const state = {
  photos: [],
  /** The one of them that is on the stage. */
  photo: null,
  opening: false,
  /** Whether the last request for the photo's state went unanswered. */
  offline: false,
  problem: "",
};

/** A photo as the server described it, with what this tab knows of it. */
export function track(description, file) {
  return {
    ...description,
    file,
    /** The server's last word on it. */
    served: { page: 0, job: null, preview: null, results: [] },
    gone: false,
    // Asked for by the user, and perhaps not yet by the page.
    page: 0,
    wantedStrength: null,
    wantsPreview: false,
    /** The number of a result that the user went back to, and of the newest one at that time. */
    chosen: null,
    /** What each download lost, by the version of its result, and whether one is being written. */
    saved: new Map(),
    saving: false,
    /** The number of the result whose kernel alone was saved, and what that lost. */
    kernelSaved: null,
    // What is being marked: null, "region" or "parts".
    mode: null,
    tool: null,
    region: null,
    parts: [],
  };
}

/** What is on the stage: a preview, or else a result, or neither. */
export function shown(photo = state.photo) {
  const { job, preview, results, page } = photo.served;
  const pinned = photo.chosen && results.at(-1)?.number <= photo.chosen.newest;
  const chosen = (pinned && results.find(({ number }) => number === photo.chosen.number)) || results.at(-1);
  const running = job?.state === "running" && !photo.gone;
  const strength = photo.wantedStrength ?? (running ? job : (preview?.recipe ?? chosen))?.strength ?? 1;
  const result = preview ? null : chosen;
  const connected = !state.offline && !photo.gone;
  return {
    sheet: photo.pages[page],
    job,
    running,
    preview,
    result,
    strength,
    connected,
    typing: Boolean(preview?.recipe.typed) || (running && job.kind === "preview"),
    /** Whether the result is all that the controls say, so that it may be saved. */
    settled: Boolean(result) && connected && !running && strength === result.strength,
  };
}

/** Whether closing the photo would lose a running job, or a restored picture that was not saved. */
export function hasUnsavedWork(photo) {
  const unsaved = (result) => result.adjustable && !photo.saved.has(result.version);
  return !photo.gone && (shown(photo).running || photo.served.results.some(unsaved));
}

const views = [];

export function onChange(view) {
  views.push(view);
}

/** Change the state or one of its photos, and draw the page again. */
export function update(target, changes) {
  Object.assign(target, changes);
  for (const view of views) view();
}
