// Talking to the server.

export const url = (route, query = {}) => `api/${route}?${new URLSearchParams(query)}`;
export const get = (route, query) => ask(url(route, query));
export const post = (route, body) => ask(url(route), { method: "POST", body });

async function ask(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The studio does not answer. Is `tracecap studio` still running?");
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  const message = error ?? `The studio failed (${response.status}). Its terminal says why.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const about = await get("about");

/** Answers can overtake one another. Each call of the result starts a turn, and gives a
 *  function that says whether that turn is still the last. */
export function turns() {
  let last = 0;
  return () => {
    const mine = ++last;
    return () => mine === last;
  };
}
